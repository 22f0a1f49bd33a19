#include "passes/rewriter.h"

#include <unordered_map>
#include <vector>

#include "core/interruption.h"
#include "graph/edit.h"
#include "graph/evaluator.h"

namespace fuseline::passes {
namespace {

// Rules that undo each other must not hang a load. Real graphs settle in a handful of rounds.
constexpr int kMostRounds = 64;
constexpr std::int64_t kMostRewritesPerNode = 32;

void check_substitute(const ir::Value& old, ir::Operand replacement) {
  if (!replacement) fail(ErrorCode::kInternal, "'{}' is in use and has no replacement", old.name());
  if (replacement->type().dtype != old.type().dtype) {
    fail(ErrorCode::kInternal, "'{}' is {}, but its replacement is {}", old.name(), old.type(),
         replacement->type());
  }
}

// The replacement itself may read `old`, as when a rule wraps a value.
void redirect(ir::Value* old, ir::Operand replacement) {
  check_substitute(*old, replacement);
  std::vector<std::pair<ir::Use, ir::Operand>> wrapped;
  for (const ir::Use use : old->uses()) {
    if (use.node == replacement->node()) wrapped.emplace_back(use, use.node->operand(use.index));
  }
  old->replace_uses_with(replacement.value);
  for (const auto& [use, operand] : wrapped) use.node->set_operand(use.index, operand);
}

class RuleDriver {
 public:
  RuleDriver(ir::Graph& graph, std::span<const Rule> rules) : graph_(graph), rules_(rules) {}

  // Visits every node once, and those that rules make. Returns whether to go round again.
  bool round() {
    const std::vector<ir::Node*> nodes = graph_.root().all_nodes();
    worklist_.assign(nodes.rbegin(), nodes.rend());
    budget_ = kMostRewritesPerNode * static_cast<std::int64_t>(nodes.size() + 1);
    again_ = false;
    while (!worklist_.empty() && budget_ > 0) {
      ir::Node* node = worklist_.back();
      worklist_.pop_back();
      Interruption::poll_current();
      if (!node->is_erased()) visit(*node);
    }
    if (again_) ir::restore_order(graph_);
    return again_;
  }

  bool fired() const { return fired_; }

 private:
  void visit(ir::Node& node) {
    if (ir::erase_if_dead(node) > 0) {
      again_ = true;
      return;
    }
    if (node.is_stale() && node.infer() && node.region_count() > 0) again_ = true;
    // A rule may erase the node and its neighbours, but not the region that they are in.
    const ir::Region& region = *node.parent();
    ir::Node* const before = node.previous();
    const std::int64_t first_new_id = graph_.node_id_limit();
    for (const Rule* rule : rules_for(node)) {
      Rewriter rewriter(node);
      if (!rule->apply(node, rewriter)) {
        if (node.is_erased())
          fail(ErrorCode::kInternal, "a rule erased {} without saying so", describe(node));
        continue;
      }
      fired_ = again_ = true;
      --budget_;
      if (!node.is_erased()) worklist_.push_back(&node);
      return push_new_nodes(region, before, first_new_id);
    }
  }

  // Those that the rule built where its root was, so that they are visited in order.
  void push_new_nodes(const ir::Region& region, ir::Node* before, std::int64_t first_new_id) {
    if (region.yield().is_erased()) return;
    // An erased node still points at its last neighbour, which leads back into the region.
    while (before != nullptr && before->is_erased()) before = before->previous();
    if (before != nullptr && before->parent() != &region) return;
    std::vector<ir::Node*> made;
    for (ir::Node* node = before != nullptr ? before->next() : &region.front();
         node != &region.yield() && node->id() >= first_new_id; node = node->next()) {
      made.push_back(node);
    }
    worklist_.insert(worklist_.end(), made.rbegin(), made.rend());
  }

  const std::vector<const Rule*>& rules_for(const ir::Node& node) {
    const auto [entry, is_new] = by_op_.try_emplace(node.instance().spec);
    if (is_new) {
      for (const Rule& rule : rules_) {
        if (rule.root_op == kEveryOp || rule.root_op == node.op()) entry->second.push_back(&rule);
      }
    }
    return entry->second;
  }

  ir::Graph& graph_;
  std::span<const Rule> rules_;
  std::unordered_map<const ops::OpSpec*, std::vector<const Rule*>> by_op_;
  std::vector<ir::Node*> worklist_;
  std::int64_t budget_ = 0;
  bool again_ = false;
  bool fired_ = false;
};

}  // namespace

std::int64_t Rewriter::replace(ir::Value* old, ir::Operand replacement) {
  redirect(old, replacement);
  return old->node() != nullptr ? ir::erase_if_dead(*old->node()) : 0;
}

std::int64_t Rewriter::replace(ir::Node& old, const ir::Operands& replacements) {
  for (ir::Value* output : old.outputs()) {
    if (output->uses().empty()) continue;
    redirect(output,
             output->index() < replacements.size() ? replacements[output->index()] : ir::Operand());
  }
  return ir::erase_with_dead_operands(old);
}

void Rewriter::rebuild(ir::Node& old, const ir::Operands& operands, const ir::Attrs& attrs) {
  ir::Node& node = ir::Builder(old).node(old.op(), operands, attrs);
  if (old.notes_if_any() != nullptr) node.notes() = std::move(old.notes());
  replace(old, ir::Operands(node.outputs().begin(), node.outputs().end()));
}

bool Rewriter::decline(ir::Node& node, NearMiss why) {
  node.notes().near_miss = std::move(why);
  return false;
}

bool apply_rules(ir::Graph& graph, std::span<const Rule> rules) {
  RuleDriver driver(graph, rules);
  for (int round = 0; round < kMostRounds; ++round) {
    if (!driver.round()) break;
  }
  for (ir::Node* node : graph.root().all_nodes()) {
    if (node->is("Const"_op) && !node->has_uses()) node->erase();
  }
  return driver.fired();
}

}  // namespace fuseline::passes

#include "ops/control/control_flow.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <unordered_set>

#include "graph/edit.h"
#include "passes/cleanup/cleanup.h"

namespace fuseline::passes {
namespace {

using ir::Node;
using ir::Operand;
using ir::Operands;
using ir::Region;
using ir::Value;

constexpr int kCondition = 0;
constexpr int kBody = 1;

bool drop_identity(Node& node, Rewriter& /*rewriter*/) {
  Rewriter::replace(node, {node.input()});
  return true;
}

bool inline_decided_branch(Node& node, Rewriter& /*rewriter*/) {
  const ir::Type& condition = node.operand("cond"_in)->type();
  bool holds = false;
  if (condition.constant.defined() && size_of(condition.dtype) != 0) {
    holds = ops::condition_holds(condition.constant);
  } else if (condition.rank() == 0 && condition.range.min == condition.range.max) {
    holds = condition.range.min != 0;
  } else {
    return false;
  }
  Rewriter::replace(node, ir::inline_region(node.region(holds ? 0 : 1), {}, node));
  return true;
}

template <typename Item>
std::vector<Item> only(const std::vector<Item>& items, const std::vector<bool>& kept) {
  std::vector<Item> result;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (kept[i]) result.push_back(items[i]);
  }
  return result;
}

// Drops the results that are not kept, and whatever only they needed.
void keep_results(Region& region, const std::vector<bool>& kept) {
  region.set_results(only(region.results(), kept));
  const std::vector<Node*> nodes = region.all_nodes();
  for (Node* node : std::views::reverse(nodes)) ir::erase_if_dead(*node);
}

// Replaces a While or If by one with only the kept outputs. Its regions are trimmed already.
void rebuild(Node& node, const Operands& operands, const std::vector<bool>& kept,
             Rewriter& rewriter) {
  ir::Regions regions;
  for (int i = 0; i < node.region_count(); ++i) {
    Region& fresh = *regions.emplace_back(std::make_unique<Region>(node.graph()));
    Operands arguments;
    for (const Value* old : node.region(i).arguments()) {
      // A dropped variable may still be read by something dead that is not erased yet.
      arguments.push_back(kept[old->index()] ? fresh.add_argument(old->type().layout(), old->name())
                                             : node.operand(old->index()));
    }
    fresh.set_results(ir::inline_region(node.region(i), arguments, fresh.yield()));
  }
  Node& trimmed = rewriter.node(node.op(), operands, node.attrs(), std::move(regions));
  if (node.notes_if_any() != nullptr) trimmed.notes() = node.notes();
  Operands replacements(node.output_count());
  for (int i = 0, next = 0; i < node.output_count(); ++i) {
    if (kept[i]) replacements[i] = trimmed.output(next++);
  }
  Rewriter::replace(node, replacements);
}

bool trim_branch_results(Node& node, Rewriter& rewriter) {
  std::vector<bool> kept;
  for (Value* output : node.outputs()) {
    const Operand result = node.region(0).results()[output->index()];
    if (result == node.region(1).results()[output->index()])
      output->replace_uses_with(result.value);
    kept.push_back(!output->uses().empty());
  }
  if (std::find(kept.begin(), kept.end(), false) == kept.end()) return false;
  keep_results(node.region(0), kept);
  keep_results(node.region(1), kept);
  rebuild(node, node.operands(), kept, rewriter);
  return true;
}

// Which variables of a loop matter: to a reader of its outputs, to its condition, to an effect, or
// to another variable that does.
class LiveVariables {
 public:
  explicit LiveVariables(const Node& loop) : loop_(loop), live_(loop.output_count(), false) {
    for (const Value* output : loop.outputs()) {
      if (!output->uses().empty()) mark_variable(output->index());
    }
    pending_.push_back(loop.region(kCondition).results()[0].value);
    for (const int region : {kCondition, kBody}) {
      for (const Node* node : loop.region(region).nodes()) {
        if (node->purity() == ops::Purity::kEffect) mark_node(*node);
      }
    }
    while (!pending_.empty()) {
      const Value* value = pending_.back();
      pending_.pop_back();
      if (value->region()->owner() != &loop) continue;
      if (value->node() != nullptr) {
        mark_node(*value->node());
      } else {
        mark_variable(value->index());
      }
    }
  }

  const std::vector<bool>& flags() const { return live_; }

 private:
  void mark_variable(int index) {
    if (live_[index]) return;
    live_[index] = true;
    pending_.push_back(loop_.region(kBody).results()[index].value);
  }

  void mark_node(const Node& node) {
    if (!seen_.insert(&node).second) return;
    for (const Operand& operand : node.operands()) pending_.push_back(operand.value);
    for (const Value* captured : ir::captured_values(node)) pending_.push_back(captured);
  }

  const Node& loop_;
  std::vector<bool> live_;
  std::vector<const Value*> pending_;
  std::unordered_set<const Node*> seen_;
};

// A variable that keeps its first value is read from outside instead.
void bypass_unchanging_variables(const Node& loop) {
  const Region& body = loop.region(kBody);
  for (int i = 0; i < loop.operand_count(); ++i) {
    const Operand initial = loop.operand(i);
    if (body.results()[i] != initial && body.results()[i].value != body.argument(i)) continue;
    for (const int region : {kCondition, kBody}) {
      const Value* argument = loop.region(region).argument(i);
      // Under the name that it has outside, which is the one that reports give.
      while (!argument->uses().empty()) {
        const ir::Use use = argument->uses().back();
        use.node->set_operand(use.index, initial);
      }
    }
    loop.output(i)->replace_uses_with(initial.value);
  }
}

bool trim_loop_variables(Node& node, Rewriter& rewriter) {
  bypass_unchanging_variables(node);
  const std::vector<bool> kept = LiveVariables(node).flags();
  if (std::find(kept.begin(), kept.end(), false) == kept.end()) return false;
  keep_results(node.region(kCondition), {true});
  keep_results(node.region(kBody), kept);
  rebuild(node, only(node.operands(), kept), kept, rewriter);
  return true;
}

constexpr std::array<Rule, 4> kRules{{
    {"Identity"_op, drop_identity},
    {"If"_op, inline_decided_branch},
    {"If"_op, trim_branch_results},
    {"While"_op, trim_loop_variables},
}};

}  // namespace

std::span<const Rule> control_flow_rules() { return kRules; }

}  // namespace fuseline::passes

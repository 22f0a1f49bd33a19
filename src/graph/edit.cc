#include "graph/edit.h"

#include <absl/container/flat_hash_set.h>

#include <ranges>

#include "graph/evaluator.h"

namespace fuseline::ir {
namespace {

// The nodes that `node` reads, directly or from inside its regions.
void append_producers(const Node& node, std::vector<Node*>& producers) {
  for (const Operand& operand : node.operands()) {
    if (operand->node() != nullptr) producers.push_back(operand->node());
  }
  if (node.region_count() == 0) return;
  for (const Value* captured : captured_values(node)) {
    if (captured->node() != nullptr) producers.push_back(captured->node());
  }
}

// A rule may hold a shared constant that it has not used yet, so constants are left for later.
bool is_dead(const Node& node) {
  return !node.is_erased() && !node.has_uses() && !node.is("Const"_op) &&
         node.purity() != ops::Purity::kEffect;
}

enum class Visit : std::uint8_t { kNotYet, kOpen, kPlaced };

// Walks down the region, pulling whatever a node reads from further down up in front of it.
void restore_region_order(const Region& region, std::vector<Visit>& visits) {
  std::vector<Node*> stack;
  std::vector<Node*> producers;
  for (Node* cursor = &region.front(); cursor != &region.yield(); cursor = cursor->next()) {
    stack.push_back(cursor);
    while (!stack.empty()) {
      Node* node = stack.back();
      Visit& visit = visits[node->id()];
      if (visit != Visit::kNotYet) {
        if (visit == Visit::kOpen) node->move_before(*cursor);
        visit = Visit::kPlaced;
        stack.pop_back();
        continue;
      }
      visit = Visit::kOpen;
      producers.clear();
      append_producers(*node, producers);
      for (Node* producer : std::views::reverse(producers)) {
        if (producer->parent() != &region) continue;
        if (visits[producer->id()] == Visit::kOpen) {
          fail(ErrorCode::kInternal, "{} depends on itself", describe(*producer));
        }
        if (visits[producer->id()] == Visit::kNotYet) stack.push_back(producer);
      }
    }
  }
  for (const Node* node = &region.front(); node != nullptr; node = node->next()) {
    for (int i = 0; i < node->region_count(); ++i) restore_region_order(node->region(i), visits);
  }
}

}  // namespace

std::int64_t erase_if_dead(Node& node) {
  return is_dead(node) ? erase_with_dead_operands(node) : 0;
}

std::int64_t erase_with_dead_operands(Node& node) {
  std::int64_t erased = 0;
  std::vector<Node*> candidates{&node};
  while (!candidates.empty()) {
    Node* next = candidates.back();
    candidates.pop_back();
    if (next->is_erased() || (next != &node && !is_dead(*next))) continue;
    append_producers(*next, candidates);
    erased += next->is("Const"_op) ? 0 : 1;
    for (int i = 0; i < next->region_count(); ++i) {
      erased += static_cast<std::int64_t>(next->region(i).all_nodes().size());
    }
    next->erase();
  }
  return erased;
}

Operands inline_region(Region& region, const Operands& arguments, Node& position) {
  for (Value* argument : region.arguments()) {
    if (!argument->uses().empty())
      argument->replace_uses_with(arguments.at(argument->index()).value);
  }
  for (Node* node : region.nodes()) node->move_before(position);
  Operands results = region.results();
  region.set_results({});
  return results;
}

std::vector<Value*> captured_values(const Node& node) {
  std::vector<Value*> captured;
  absl::flat_hash_set<const Value*> seen;
  for (int i = 0; i < node.region_count(); ++i) {
    const Region& region = node.region(i);
    const auto note = [&](Value* value) {
      if (!region.contains(value) && seen.insert(value).second) captured.push_back(value);
    };
    for (const Node* inner = &region.front(); inner != nullptr; inner = inner->next()) {
      for (const Operand& operand : inner->operands()) note(operand.value);
      if (inner->region_count() == 0) continue;
      for (Value* value : captured_values(*inner)) note(value);
    }
  }
  return captured;
}

void restore_order(Graph& graph) {
  std::vector<Visit> visits(graph.node_id_limit(), Visit::kNotYet);
  restore_region_order(graph.root(), visits);
}

}  // namespace fuseline::ir

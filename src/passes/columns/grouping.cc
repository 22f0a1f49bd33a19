#include <algorithm>
#include <map>

#include "graph/edit.h"
#include "ops/features/column_ops.h"
#include "passes/columns/columns.h"
#include "passes/rewriter.h"

namespace fuseline::passes {
namespace {

using Group = std::vector<ir::Node*>;

bool is_column_op(const ir::Node& node) {
  return std::ranges::count(ops::kColumnOps, node.op()) > 0;
}

// A node's level is the most column ops on any path to it. Those of one level cannot depend on each
// other, and joining them leaves the levels in order, so no cycle can arise.
std::map<std::pair<int, std::string_view>, Group> by_level_and_kind(const ir::Graph& graph) {
  std::map<std::pair<int, std::string_view>, Group> groups;
  std::vector<int> levels(graph.node_id_limit());
  for (ir::Node* node : graph.root().nodes()) {
    int& level = levels[node->id()];
    const auto follow = [&](const ir::Value* value) {
      if (value->node() != nullptr) level = std::max(level, levels[value->node()->id()]);
    };
    for (const ir::Operand& operand : node->operands()) follow(operand.value);
    for (const ir::Value* value : ir::captured_values(*node)) follow(value);
    if (is_column_op(*node)) groups[{++level, node->op_name()}].push_back(node);
  }
  return groups;
}

// Sets one attribute to the lists of all nodes in turn, if they are of this type. An empty list is
// of every type, so it takes all of them to tell.
template <typename List>
bool join_lists(const Group& group, std::string_view name, ir::Attrs& attrs) {
  List joined;
  for (const ir::Node* node : group) {
    const List* list = node->attrs().find(name)->get_if<List>();
    if (list == nullptr) return false;
    joined.insert(joined.end(), list->begin(), list->end());
  }
  attrs.set(name, std::move(joined));
  return true;
}

ir::Attrs joined_attrs(const Group& group) {
  ir::Attrs attrs;
  for (const auto& entry : group.front()->attrs().entries()) {
    if (!join_lists<ops::Ints>(group, entry.name, attrs) &&
        !join_lists<ops::Floats>(group, entry.name, attrs)) {
      join_lists<ops::Strings>(group, entry.name, attrs);
    }
  }
  return attrs;
}

void join(const Group& group) {
  ir::Operands operands;
  for (const ir::Node* node : group)
    operands.insert(operands.end(), node->operands().begin(), node->operands().end());
  const ir::Node& joined =
      ir::Builder(*group.front()).node(group.front()->op(), operands, joined_attrs(group));
  int next = 0;
  for (ir::Node* node : group) {
    for (ir::Value* output : node->outputs()) output->replace_uses_with(joined.output(next++));
    node->erase();
  }
}

}  // namespace

bool group_feature_columns(ir::Graph& graph) {
  bool changed = false;
  for (const auto& [key, group] : by_level_and_kind(graph)) {
    if (group.size() < 2) continue;
    join(group);
    changed = true;
  }
  if (changed) {
    ir::restore_order(graph);
    apply_rules(graph, {});  // Brings the types up to date.
  }
  return changed;
}

}  // namespace fuseline::passes

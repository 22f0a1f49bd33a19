#include "import/objects/variable_copies.h"

namespace fuseline::importer {

// A copy is known by its initializer, which reads the original and which nothing runs.
void merge_variable_copies(SavedGraph& saved_graph) {
  const std::vector<SavedNode>& nodes = saved_graph.main().nodes;
  std::vector<bool> is_awaited(nodes.size());
  for (const SavedNode& node : nodes) {
    for (const std::int32_t control : node.controls) is_awaited[control] = true;
  }
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i].op != "AssignVariableOp" || is_awaited[i] || nodes[i].inputs.size() != 2) continue;
    const TensorRef copy = nodes[i].input(0);
    const SavedNode& read = saved_graph.node(nodes[i].input(1));
    if (read.op != "ReadVariableOp" || read.inputs.size() != 1) continue;
    const TensorRef original = read.input(0);
    if (copy.node != original.node && saved_graph.node(copy).role == Role::kVariable &&
        saved_graph.node(original).role == Role::kVariable) {
      saved_graph.forward(copy.node, original);
    }
  }
}

}  // namespace fuseline::importer

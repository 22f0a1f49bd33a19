#include "passes/batching/repeated_inputs.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "graph/axes.h"
#include "graph/edit.h"

namespace fuseline::passes::batching {
namespace {

bool has_size(const ir::Type& type, ir::Dim symbol) {
  return type.shape && std::ranges::any_of(*type.shape, [&](ir::Dim size) {
           return std::ranges::count(size.symbols(), symbol.symbols()[0]) > 0;
         });
}

// Whether it copies its first operand, whose first size is dynamic, into a result that has gained
// the first size of an input.
bool repeats_rows(const ir::Node& node, const ir::Dims& first_sizes) {
  if (node.operand_count() < 2 || node.output_count() != 1) return false;
  const ir::Type& source = node.input()->type();
  const auto is_gained = [&](ir::Dim size) {
    return has_size(node.output()->type(), size) && !has_size(source, size);
  };
  return source.dim(0).is_symbolic() && std::ranges::any_of(first_sizes, is_gained) &&
         ir::axis_map_of(node)[ops::Out()].copied_operands == 1;
}

}  // namespace

std::vector<int> repeated_inputs(const ir::Graph& graph) {
  const ir::Region& root = graph.root();
  ir::Dims first_sizes;
  for (const ir::Value* input : root.arguments()) {
    if (input->type().dim(0).is_symbolic()) first_sizes.push_back(input->type().dim(0));
  }
  absl::flat_hash_set<const ir::Value*> sources;
  std::vector<ir::Node*> nodes = root.nodes();
  std::ranges::reverse(nodes);
  for (const ir::Node* each : nodes) {
    const ir::Node& node = *each;
    const auto is_source = [&](const ir::Value* output) { return sources.contains(output); };
    if (std::ranges::any_of(node.outputs(), is_source)) {
      for (const ir::Operand& operand : node.operands()) sources.insert(operand.value);
      for (const ir::Value* value : ir::captured_values(node)) sources.insert(value);
    } else if (repeats_rows(node, first_sizes)) {
      sources.insert(node.input().value);
    }
  }
  std::vector<int> inputs;
  for (const ir::Value* input : root.arguments()) {
    if (sources.contains(input) && input->type().rank() > 0) inputs.push_back(input->index());
  }
  return inputs;
}

}  // namespace fuseline::passes::batching

#include "extension/user_code.h"

#include <ranges>

#include "eager/trace/any_rank.h"
#include "graph/edit.h"

namespace fuseline::extension {

std::unique_ptr<ir::Graph> trace(const std::string& label, const ir::Types& arguments,
                                 const TensorFunction& function) {
  std::unique_ptr<ir::Graph> graph = blaming(label, [&] {
    return eager::trace_for_any_rank(arguments, [&](const std::vector<Tensor>& inputs) {
      std::vector<Tensor> results = function(inputs);
      FL_CHECK(std::ranges::all_of(results, &Tensor::defined), "a result is an undefined Tensor");
      return results;
    });
  });
  const std::vector<ir::Node*> nodes = graph->root().all_nodes();
  for (ir::Node* node : std::views::reverse(nodes)) ir::erase_if_dead(*node);
  return graph;
}

TraceFunction tracer_of(std::string label, TensorFunction function) {
  return [label = std::move(label), function = std::move(function)](const ir::Types& arguments) {
    return trace(label, arguments, function);
  };
}

}  // namespace fuseline::extension

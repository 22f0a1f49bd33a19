#include "eager/trace/model_call.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "compiler/compiler.h"
#include "compiler/fork_barrier.h"
#include "compiler/mapped_file_collector.h"
#include "eager/run_op.h"
#include "eager/trace/sizes.h"
#include "eager/trace/trace.h"
#include "graph/copy.h"
#include "graph/edit.h"
#include "runtime/compiled_model.h"

namespace fuseline::eager {
namespace {

// By the position of each input. Undefined where it is left out.
using Arguments = Tensors;

const CompositeSpec* composite_holding(const Signature& signature, const std::string& key) {
  const auto found = std::ranges::find_if(signature.composite_inputs, [&](const auto& composite) {
    return std::ranges::count(composite.parts, key) > 0;
  });
  return found != signature.composite_inputs.end() ? &*found : nullptr;
}

// The size of the batch, from the first input that tells it.
Size rows_of(const Signature& signature, const Arguments& arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Tensor& given = arguments[i];
    if (given.rank() == 0) continue;
    const TensorSpec& input = signature.inputs[i];
    const CompositeSpec* composite = composite_holding(signature, input.key);
    if (composite == nullptr) {
      if (!input.shape || input.shape->front() < 0) return dim_of(given, 0);
    } else if (composite->kind == CompositeSpec::Kind::kRagged) {
      if (input.key == composite->parts.at(1)) return dim_of(given, 0) - 1;
    } else if (input.key == composite->parts.back()) {
      return Size(apply(instantiate("GatherV2"_op), given, int_scalar(0), int_scalar(0)));
    }
  }
  return 1;
}

Tensor repeated(const Signature& signature, const TensorSpec& input, Tensor row, Size rows) {
  FL_CHECK(composite_holding(signature, input.key) == nullptr,
           "context '{}': a sparse or ragged input must be given for every row", input.key);
  if (input.shape && input.shape->empty()) return row;
  if (!input.shape || row.rank() != std::ssize(*input.shape)) {
    row = apply(instantiate("ExpandDims"_op), row, int_scalar(0));
  }
  if (input.shape && input.shape->front() >= 0) rows = input.shape->front();
  ops::Ints one_row(row.rank(), -1);
  one_row[0] = 1;
  Sizes multiples(row.rank(), 1);
  multiples[0] = rows;
  FL_CHECK(may_have_shape(row, one_row), "context '{}': expected one row, found {}", input.key,
           row.shape());
  return apply(instantiate("Tile"_op), with_checked_shape(row, one_row), shape_tensor(multiples));
}

Arguments arguments_of(const Model::Compiled& model, const TensorMap& inputs,
                       const TensorMap& context) {
  const Signature& signature = model.parts().signature;
  Arguments arguments(signature.inputs.size());
  const auto place = [&](std::size_t position, const Tensor& tensor) {
    const TensorSpec& input = signature.inputs[position];
    FL_CHECK(!arguments[position].defined(), "input '{}' is given twice", input.key);
    FL_CHECK(tensor.dtype() == input.dtype, "input '{}': expected the dtype {}, found {}",
             input.key, input.dtype, tensor.dtype());
    FL_CHECK(may_have_shape(tensor, input.shape), "input '{}': expected the shape {}, found {}",
             input.key, to_string(input.shape), tensor.shape());
    arguments[position] = with_checked_shape(tensor, input.shape);
  };
  for (const auto& [key, tensor] : inputs) place(model.input_position(key), tensor);
  const Size rows = context.empty() ? 1 : rows_of(signature, arguments);
  for (const auto& [key, row] : context) {
    const std::size_t position = model.input_position(key);
    place(position, repeated(signature, signature.inputs[position], row, rows));
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].defined()) arguments[i] = signature.inputs[i].default_value;
  }
  return arguments;
}

// Erases what depends on an input that is left out, and throws if that is a result.
void drop_missing_inputs(const ir::Region& root, const Signature& signature,
                         const Arguments& arguments) {
  std::unordered_map<const ir::Value*, const TensorSpec*> lacks;
  for (const ir::Value* argument : root.arguments()) {
    const int index = argument->index();
    if (!arguments[index].defined()) lacks[argument] = &signature.inputs[index];
  }
  std::vector<ir::Node*> dropped;
  for (ir::Node* node : root.nodes()) {
    std::vector<ir::Value*> read = ir::captured_values(*node);
    for (const ir::Operand& operand : node->operands()) read.push_back(operand.value);
    const auto found = std::ranges::find_if(read, [&](auto* v) { return lacks.contains(v); });
    if (found == read.end()) continue;
    const TensorSpec* input = lacks[*found];
    for (const ir::Value* output : node->outputs()) lacks[output] = input;
    dropped.push_back(node);
  }
  for (const ir::Operand& result : root.results()) {
    const auto found = lacks.find(result.value);
    FL_CHECK(found == lacks.end(), "input '{}' is missing: expected {}{}", found->second->key,
             found->second->dtype, to_string(found->second->shape));
  }
  for (ir::Node* node : std::views::reverse(dropped)) node->erase();
}

std::unique_ptr<ir::Graph> graph_of(const Model::Compiled::Parts& parts) {
  Compiler& compiler = *parts.compiler;
  const ForkBarrier barrier;
  return within_load_memory(compiler.limits(),
                            [&] { return compiler.program().graph_for(parts.selection).graph; });
}

}  // namespace

TensorMap record_model_call(const Model& model, const TensorMap& inputs,
                            const RunOptions& options) {
  Trace& trace = Trace::current();
  const Model::Compiled& compiled = model.compiled();
  if (model.stateful()) {
    fail(ErrorCode::kFailedPrecondition,
         "a traced function has no state, so it cannot call this model, which writes '{}'",
         compiled.parts().state.written[0].name);
  }
  FL_CHECK(!options.timeout, "a call inside a traced function has no timeout of its own");
  const Signature& signature = model.signature();
  const Arguments arguments = arguments_of(compiled, inputs, options.context);

  std::vector<std::size_t> wanted;
  for (std::size_t i = 0; !options.outputs && i < signature.outputs.size(); ++i) {
    wanted.push_back(i);
  }
  for (const std::string& key : options.outputs.value_or(std::vector<std::string>())) {
    wanted.push_back(compiled.output_position(key));
  }
  const std::unique_ptr<ir::Graph> graph = graph_of(compiled.parts());
  ir::Operands results;
  results.reserve(wanted.size());
  for (const std::size_t position : wanted) results.push_back(graph->root().results()[position]);
  graph->root().set_results(results);
  drop_missing_inputs(graph->root(), signature, arguments);

  ir::Operands operands;
  operands.reserve(arguments.size());
  for (const Tensor& argument : arguments) {
    operands.emplace_back(argument.defined() ? trace.value_of(argument) : nullptr);
  }
  results = ir::inline_graph(*graph, operands, trace.position(), trace.unique_name("model"));
  MappedFileCollector::report(compiled.parts().compiler->mapped_files());
  TensorMap outputs;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const TensorSpec& output = signature.outputs[wanted[i]];
    outputs.emplace(output.key, trace.tensor_of(results[i].value, output.shape));
  }
  return outputs;
}

}  // namespace fuseline::eager

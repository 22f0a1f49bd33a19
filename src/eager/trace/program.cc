#include "eager/trace/program.h"

#include <algorithm>
#include <set>

#include "compiler/composed_program.h"
#include "compiler/mapped_file_collector.h"
#include "core/default_signature.h"
#include "core/traced_value.h"
#include "eager/trace/sizes.h"
#include "eager/trace/trace.h"
#include "graph/copy.h"

namespace fuseline::eager {
namespace {

class TracedProgram final : public ComposedProgram {
 public:
  TracedProgram(std::unique_ptr<const ir::Graph> graph, Signature signature, MappedFiles files)
      : ComposedProgram(std::move(files)),
        graph_(std::move(graph)),
        signatures_{std::move(signature)} {}

  const std::vector<Signature>& signatures() const override { return signatures_; }
  bool has_tensors_of(const Signature& /*signature*/) const override { return true; }
  void close_files() override {}

  // The known sizes are part of the trace, so Selection::any_shapes cannot free them.
  SelectedGraph graph_for(const Selection& selection) override {
    if (selection.signature && *selection.signature != kServingSignature) {
      fail(ErrorCode::kNotFound, "expected a signature named {}, but found {}",
           *selection.signature, kServingSignature);
    }
    if (selection.inputs || selection.outputs) {
      fail(ErrorCode::kUnimplemented, "a traced function has only its own inputs and outputs");
    }
    SelectedGraph selected{.graph = ir::copy_of(*graph_), .signature = signatures_[0]};
    selected.saved_node_count = std::ssize(selected.graph->root().all_nodes());
    return selected;
  }

 private:
  std::unique_ptr<const ir::Graph> graph_;
  std::vector<Signature> signatures_;
};

void add_ports(const std::vector<Port>& ports, std::vector<TensorSpec>& specs,
               std::vector<CompositeSpec>& composites) {
  std::set<std::string> taken;
  const auto unique = [&taken](const std::string& wanted) {
    std::string key = wanted;
    for (int i = 1; !taken.insert(key).second; ++i) key = fmt::format("{}_{}", wanted, i);
    return key;
  };
  for (const Port& port : ports) {
    const std::string key = unique(port.key);
    if (port.kind) composites.push_back({key, *port.kind, {}});
    for (TensorSpec part : port.parts) {
      const bool is_whole = part.key.empty() && port.parts.size() == 1;
      part.key = is_whole ? key : unique(fmt::format("{}/{}", key, part.key));
      part.tensor_name = part.key + ":0";
      if (port.kind) composites.back().parts.push_back(part.key);
      specs.push_back(std::move(part));
    }
  }
}

}  // namespace

std::shared_ptr<Program> trace_program(const std::vector<Port>& inputs,
                                       const std::function<PortValues(const Tensors&)>& body) {
  Signature signature{.name = std::string(kServingSignature),
                      .method = "tensorflow/serving/predict"};
  add_ports(inputs, signature.inputs, signature.composite_inputs);
  ir::Types types;
  for (const TensorSpec& input : signature.inputs) {
    if (!input.shape) {
      fail(ErrorCode::kUnimplemented,
           "tracing needs the rank of each tensor, but that of '{}' is unknown: give it a shape, "
           "with None for any size",
           input.key);
    }
    types.push_back(ir::Type::declared(input.dtype, input.shape));
  }
  const MappedFileCollector called;
  std::unique_ptr<ir::Graph> graph = trace_graph(types, [&](const Tensors& arguments) {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      Trace::current().value_of(arguments[i])->set_name(signature.inputs[i].tensor_name);
    }
    PortValues results = body(arguments);
    add_ports(results.ports, signature.outputs, signature.composite_outputs);
    return std::move(results.tensors);
  });
  for (std::size_t i = 0; i < signature.outputs.size(); ++i) {
    const ir::Type& type = graph->root().results().at(i)->type();
    signature.outputs[i].dtype = type.dtype;
    signature.outputs[i].shape = type.partial_shape();
  }
  return std::make_shared<TracedProgram>(std::move(graph), std::move(signature), called.files());
}

Tensors call_in_order(const Model& model, Tensors arguments) {
  const Signature& signature = model.signature();
  TensorMap inputs;
  for (std::size_t i = 0; i < signature.inputs.size(); ++i) {
    const TensorSpec& input = signature.inputs[i];
    Tensor& given = arguments.at(i);
    if (given.dtype() != input.dtype || !may_have_shape(given, input.shape)) {
      fail(ErrorCode::kBadType, "argument '{}': expected {}{}, found {}{}", input.key, input.dtype,
           to_string(input.shape), given.dtype(), given.shape());
    }
    inputs.emplace(input.key, std::move(given));
  }
  TensorMap outputs = model.run(inputs);
  Tensors results;
  results.reserve(signature.outputs.size());
  for (const TensorSpec& output : signature.outputs) {
    Tensor& result = outputs.at(output.key);
    results.push_back(TracedValue::needs_snapshot(result) ? result.clone() : std::move(result));
  }
  return results;
}

}  // namespace fuseline::eager

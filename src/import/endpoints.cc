#include "import/endpoints.h"

#include <algorithm>
#include <functional>

#include "import/emitter.h"
#include "import/trace/tracer.h"

namespace fuseline::importer {
namespace {

// Up to this GraphDef version, a Placeholder's empty shape meant an unknown one.
constexpr std::int64_t kLastAmbiguousVersion = 21;

bool is_placeholder(const SavedNode& node) {
  return node.role == Role::kPlaceholder || node.op == "PlaceholderWithDefault";
}

bool may_be_output(const SavedNode& node) {
  if (node.role == Role::kOp) {
    for (const char* part : {"NoOp", "Assert", "Save", "Summary", "Enqueue", "Print", "Push"}) {
      if (node.op.find(part) != std::string_view::npos) return false;
    }
    return true;
  }
  // A loop has an Exit for each of its variables, wanted or not.
  return node.role == Role::kMerge ||
         (node.role >= Role::kForward && node.role <= Role::kWhile && !is_placeholder(node));
}

// Marks all that can be reached from the marked nodes, where edges[n] are the steps from n.
void spread(std::vector<bool>& marked, const std::vector<std::vector<std::int32_t>>& edges) {
  std::vector<std::int32_t> pending;
  for (std::int32_t node = 0; node < marked.size(); ++node) {
    if (marked[node]) pending.push_back(node);
  }
  while (!pending.empty()) {
    const std::int32_t node = pending.back();
    pending.pop_back();
    for (const std::int32_t next : edges[node]) {
      if (!marked[next]) pending.push_back(next);
      marked[next] = true;
    }
  }
}

template <typename T>
const T* item_for(const std::vector<T>& items, std::int32_t output) {
  return output < items.size() ? &items[output] : nullptr;
}

// Without TensorFlow's op definitions, only custom says which attribute types an output.
DType declared_dtype(const TensorPath& path) {
  const SavedNode& node = path.node();
  for (const char* list : {"output_types", "component_types", "dtypes", "Tout", "OUT_TYPE"}) {
    const ops::DTypes dtypes = node.dtypes_attr(list);
    if (const DType* dtype = item_for(dtypes, path.tensor.output)) return *dtype;
  }
  for (const char* single : {"dtype", "DstT", "out_type", "output_type"}) {
    const ops::DTypes dtypes = node.dtypes_attr(single);
    if (const DType* dtype = item_for(dtypes, path.tensor.output)) return *dtype;
  }
  return DType::kInvalid;
}

// What the readers of a tensor say that their first input is, or else what its own node works on.
DType implied_dtype(const TensorPath& path) {
  for (const SavedNode& reader : path.body->nodes) {
    const bool first_is_other = reader.op.starts_with("Select") || reader.op == "Split" ||
                                reader.op == "Fill" || reader.op == "OneHot";
    if (reader.inputs.empty() || reader.inputs[0] != path.tensor || first_is_other) continue;
    for (const char* attr : {"T", "SrcT", "Tparams"}) {
      if (const ops::DTypes dtypes = reader.dtypes_attr(attr); dtypes.size() == 1) return dtypes[0];
    }
  }
  const ops::DTypes own = path.node().dtypes_attr("T");
  return own.size() == 1 ? own[0] : DType::kInvalid;
}

PartialShape declared_shape(const SavedGraph& saved_graph, const TensorPath& path) {
  const SavedNode& node = path.node();
  if (is_placeholder(node)) {
    PartialShape shape = node.shape_attr("shape");
    const bool is_ambiguous = node.op == "Placeholder" && shape && shape->empty() &&
                              saved_graph.producer() <= kLastAmbiguousVersion;
    if (shape && !is_ambiguous) return shape;
  }
  for (const char* list : {"_output_shapes", "output_shapes"}) {
    const ops::PartialShapes shapes = node.shapes_attr(list);
    if (const PartialShape* shape = item_for(shapes, path.tensor.output)) return *shape;
  }
  return std::nullopt;
}

// The position of a step's node, if it is one of the main graph.
std::optional<std::int32_t> main_index(const SavedGraph& saved_graph, const Step& step) {
  const std::vector<SavedNode>& nodes = saved_graph.main().nodes;
  if (step.kind != Step::Kind::kNode || std::less()(step.node, nodes.data()) ||
      std::less()(&nodes.back(), step.node)) {
    return std::nullopt;
  }
  return step.node - nodes.data();
}

// Imports what computes a tensor, with declared types in place of the weights and of all that
// cannot be imported.
ir::Type inferred_type(SavedGraph& saved_graph, Resources& resources, const TensorPath& tensor) {
  std::vector<TensorPath> stand_ins;
  Tracer survey(saved_graph, {});
  const auto consider = [&](const Port& port) {
    const std::optional<std::int32_t> index = main_index(saved_graph, *port.step);
    if (!index) return;
    const SavedNode& node = *port.step->node;
    if (node.role == Role::kPlaceholder || node.role == Role::kVariable || !is_supported(node)) {
      stand_ins.push_back({&saved_graph.main(), {*index, port.output}});
    }
  };
  const Port wanted = survey.fetch(tensor);
  consider(wanted);
  for (const Step* step : schedule({wanted.step})) for_each_port(*step, consider);

  ir::Graph graph;
  for (const TensorPath& stand_in : stand_ins) {
    const SavedNode& node = stand_in.node();
    const DType dtype = declared_dtype(stand_in);
    graph.root().add_argument(
        ir::Type::declared(dtype != DType::kInvalid ? dtype : implied_dtype(stand_in),
                           node.role == Role::kVariable ? node.shape_attr("shape")
                                                        : declared_shape(saved_graph, stand_in)));
  }
  Tracer tracer(saved_graph, stand_ins);
  const Port result = tracer.fetch(tensor);
  const std::vector<const Step*> scheduled = schedule({result.step});
  expect_importable(scheduled);
  emit(scheduled, graph.root().arguments(), {result}, resources, graph);
  return graph.root().results()[0]->type().layout();
}

void complete_from(const SavedGraph& saved_graph, const TensorPath& path, TensorSpec& port) {
  if (port.dtype == DType::kInvalid) port.dtype = declared_dtype(path);
  if (!port.shape) port.shape = declared_shape(saved_graph, path);
}

void complete_default(Resources& resources, const TensorPath& path, TensorSpec& port) {
  const SavedNode& node = path.node();
  Tensor& value = port.default_value;
  if (!value.defined() && node.role == Role::kForward && is_placeholder(node)) {
    const SavedNode& source = path.body->nodes[node.input(0).node];
    if (source.role == Role::kConstant) value = resources.constant(source);
  }
  // The graph is optimised for the declared type, so no other may reach it.
  if (value.defined() &&
      (value.dtype() != port.dtype || !is_compatible(port.shape, value.shape()))) {
    value = {};
  }
}

}  // namespace

std::vector<std::string> infer_outputs(const SavedGraph& saved_graph, const MetaGraph& meta,
                                       const std::optional<std::vector<TensorPath>>& inputs) {
  const Body& main = saved_graph.main();
  std::vector<std::vector<std::int32_t>> readers(main.nodes.size());
  std::vector<bool> is_awaited(main.nodes.size());
  std::vector<bool> varies(main.nodes.size());
  for (std::int32_t i = 0; i < main.nodes.size(); ++i) {
    const SavedNode& node = main.nodes[i];
    varies[i] = !inputs && node.role == Role::kPlaceholder;
    for (const TensorRef input : node.inputs) readers[input.node].push_back(i);
    for (const std::int32_t control : node.controls) is_awaited[control] = true;
  }
  if (const auto path = saved_graph.find_tensor(meta.checkpoint_path_tensor))
    varies[path->node] = false;
  for (const TensorPath& input : inputs.value_or(std::vector<TensorPath>())) {
    varies[input.node_in_main()] = true;
  }
  spread(varies, readers);

  std::vector<std::string> outputs;
  for (std::int32_t i = 0; i < main.nodes.size(); ++i) {
    if (varies[i] && readers[i].empty() && !is_awaited[i] &&
        main.frames.of_node(i) == Frames::kTop && may_be_output(main.nodes[i])) {
      outputs.push_back(fmt::format("{}:0", main.nodes[i].name));
    }
  }
  return outputs;
}

Endpoints endpoints_of(const Signature& signature, const MetaGraph& meta,
                       const TensorNames& names) {
  Endpoints endpoints{names.find(signature.inputs), names.find(signature.outputs)};
  if (!endpoints.outputs.empty()) return endpoints;
  const auto target = meta.targets.find(signature.name);
  if (target == meta.targets.end()) {
    fail(ErrorCode::kUnimplemented,
         "the signature {} has no output, and the file does not say what it runs; save it with one",
         signature.name);
  }
  endpoints.target = names.find(target->second);
  return endpoints;
}

std::vector<std::string> infer_inputs(const SavedGraph& saved_graph,
                                      const std::vector<const Step*>& steps) {
  std::vector<std::int32_t> placeholders;
  for (const Step* step : steps) {
    const std::optional<std::int32_t> index = main_index(saved_graph, *step);
    if (index && step->node->role == Role::kPlaceholder) placeholders.push_back(*index);
  }
  std::sort(placeholders.begin(), placeholders.end());
  placeholders.erase(std::unique(placeholders.begin(), placeholders.end()), placeholders.end());
  std::vector<std::string> inputs;
  inputs.reserve(placeholders.size());
  for (const std::int32_t index : placeholders) {
    inputs.push_back(fmt::format("{}:0", saved_graph.main().nodes[index].name));
  }
  return inputs;
}

void complete_from_node(const SavedGraph& saved_graph, TensorSpec& port) {
  const std::optional<TensorRef> tensor = saved_graph.find_tensor(port.tensor_name);
  if (tensor) complete_from(saved_graph, {&saved_graph.main(), *tensor}, port);
}

void complete_input(SavedGraph& saved_graph, Resources& resources, const TensorPath& tensor,
                    TensorSpec& port) {
  const SavedNode& node = tensor.node();
  if (port.dtype == DType::kInvalid && !is_placeholder(node) && is_supported(node)) {
    try {
      const ir::Type type = inferred_type(saved_graph, resources, tensor);
      port.dtype = type.dtype;
      port.shape = type.partial_shape();
    } catch (const Error&) {
      // The part before a fed tensor need not be importable.
      port.dtype = DType::kInvalid;
    }
  }
  complete_from(saved_graph, tensor, port);
  if (port.dtype == DType::kInvalid && !is_placeholder(node)) {
    port.dtype = implied_dtype(tensor);
  }
  if (size_of(port.dtype) == 0) {
    fail(ErrorCode::kUnimplemented, "input {}: expected numbers, bools or strings, but found {}",
         port.key, port.dtype == DType::kInvalid ? "another dtype" : to_string(port.dtype));
  }
  complete_default(resources, tensor, port);
}

}  // namespace fuseline::importer

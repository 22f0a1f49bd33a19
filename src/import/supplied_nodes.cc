#include "import/supplied_nodes.h"

#include "core/messages.h"
#include "graph/copy.h"
#include "import/saved/supplied_ops.h"
#include "ops/extension/kernel.h"

namespace fuseline::importer {
namespace {

std::vector<TensorType> tensor_types_of(const ir::Operands& operands) {
  std::vector<TensorType> types;
  types.reserve(operands.size());
  for (const ir::Operand& operand : operands) types.push_back(ops::tensor_type_of(operand->type()));
  return types;
}

// Against whatever the file says of them.
void check_results(const SavedNode& node, const std::vector<TensorType>& results) {
  const std::string& label = node.supplied->entry().label;
  const std::optional<ops::DTypes> dtypes = node.supplied->output_dtypes_of(node);
  const ops::PartialShapes shapes = node.shapes_attr("_output_shapes");
  const std::size_t count = dtypes ? dtypes->size() : shapes.size();
  FL_CHECK(results.size() == count || (!dtypes && shapes.empty()),
           "{}: expected {} results, but it gives {}", label, count, results.size());
  FL_CHECK(results.size() == 1 || !node.supplied->has_unplaced_output(),
           "{}: the model reads its {} results by name, and the file lacks the op's definition: "
           "list the names as its `outputs`",
           label, results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    const TensorType expected{dtypes ? (*dtypes)[i] : results[i].dtype,
                              i < shapes.size() ? shapes[i] : std::nullopt};
    FL_CHECK(ops::could_agree(expected, results[i]),
             "{}: expected result {} to be {}, but it is {}", label, i, ops::describe(expected),
             ops::describe(results[i]));
  }
}

}  // namespace

class SuppliedNodes::LatestTrace {
 public:
  explicit LatestTrace(TraceFunction trace) : trace_(std::move(trace)) {}

  const ir::Graph& graph_for(std::span<const TensorType> inputs) {
    ir::Types types;
    for (const TensorType& input : inputs) {
      types.emplace_back(ir::Type::declared(input.dtype, input.shape)).constant = input.value;
    }
    if (graph_ == nullptr || types != types_) graph_ = trace_(types);
    types_ = std::move(types);
    return *graph_;
  }

  std::vector<TensorType> results_for(std::span<const TensorType> inputs) {
    return tensor_types_of(graph_for(inputs).root().results());
  }

 private:
  TraceFunction trace_;
  ir::Types types_;
  std::unique_ptr<ir::Graph> graph_;
};

std::vector<ir::Value*> SuppliedNodes::add(const ir::Builder& builder, const SavedNode& node,
                                           const ir::Operands& inputs) {
  const OpEntry& entry = node.supplied->entry();
  const ops::Attrs attrs = node.supplied->attrs_of(node);
  if (!node.supplied->has_definition()) unchecked_.insert(entry.label);
  if (entry.kernel.defined()) {
    const ir::Node& made =
        builder.node("Kernel"_op, inputs, attrs.with(ops::kKernelAttr, entry.kernel));
    check_results(node, tensor_types_of({made.outputs().begin(), made.outputs().end()}));
    return made.outputs();
  }
  const auto latest = std::make_shared<LatestTrace>(entry.bind(attrs));
  check_results(node, latest->results_for(tensor_types_of(inputs)));
  auto stand_in = std::make_unique<ops::NamedKernel>();
  stand_in->bind = [latest](const ops::Attrs& /*attrs*/) {
    return ops::BoundKernel{std::bind_front(&LatestTrace::results_for, latest), nullptr};
  };
  const Tensor handle = Object::wrap(DType::kResource, std::move(stand_in));
  ir::Node& made = builder.node("Kernel"_op, inputs, ops::Attrs().with(ops::kKernelAttr, handle));
  stand_ins_.emplace_back(&made, latest);
  return made.outputs();
}

void SuppliedNodes::rethrow_with_suspects(const Error& error) const {
  const bool has_culprit = std::string_view(error.what()).find("extension '") != std::string::npos;
  if (has_culprit || unchecked_.empty()) throw Error(error);
  fail(error.code(), "{}; the file lacks a definition to check the results of {} against",
       error.what(), listing(unchecked_));
}

void SuppliedNodes::finish(ir::Graph& graph) {
  if (stand_ins_.empty()) return;
  for (const auto& [node, latest] : stand_ins_) {
    const ir::Operands results =
        ir::inline_graph(latest->graph_for(tensor_types_of(node->operands())), node->operands(),
                         *node, node->name());
    for (ir::Value* output : node->outputs()) {
      output->replace_uses_with(results.at(output->index()).value);
    }
    node->erase();
  }
  stand_ins_.clear();
  graph.collect_garbage();
  for (ir::Node* node : graph.root().nodes()) {
    if (node->is_stale()) node->infer();
  }
}

}  // namespace fuseline::importer

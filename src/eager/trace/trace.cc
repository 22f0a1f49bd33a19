#include "eager/trace/trace.h"

#include <atomic>
#include <optional>
#include <ranges>
#include <utility>

#include "core/tensor_values.h"
#include "eager/trace/model_call.h"
#include "eager/trace/snapshots.h"
#include "fuseline/name_scope.h"
#include "graph/axes.h"
#include "graph/copy.h"
#include "graph/edit.h"
#include "graph/evaluator.h"
#include "runtime/traced_input.h"

namespace fuseline::eager {
namespace {

thread_local Trace* current_trace = nullptr;
constinit std::atomic<std::uint64_t> last_region_id = 0;

// `value` may be gone, unless its region is open.
struct Handle final : runtime::TracedInput {
  Handle(ir::Value* value, std::uint64_t region_id) : value(value), region_id(region_id) {}

  TensorMap record_call(const Model& model, const TensorMap& inputs,
                        const RunOptions& options) const override {
    return record_model_call(model, inputs, options);
  }

  ir::Value* value;
  std::uint64_t region_id;
};

[[noreturn]] void refuse_stray_tensor() {
  fail(ErrorCode::kBadType,
       "a traced tensor was used outside the function, branch or loop body that made it, or on "
       "another thread: return it from there, or pass it in as an argument");
}

std::string operand_types_of(const ir::Node& node) {
  std::string types;
  for (const ir::Operand& operand : node.operands()) {
    types += (types.empty() ? "" : ", ") + to_string(operand->type());
  }
  return types;
}

// Inference makes the best of sizes that disagree, and the node that would refuse them never runs
// if only its shape is read.
void expect_agreeing_sizes(const ir::Node& node) {
  const ir::AxisMap axes = ir::axis_map_of(node);
  std::vector<std::optional<std::int64_t>> sizes(axes.label_count());
  for (int i = 0; i < axes.operand_count(); ++i) {
    const ir::AxisMap::Description& operand = axes[ops::In(i)];
    for (const ir::AxisMap::Mark& mark : operand.marks) {
      if (!mark.is_whole_axis()) continue;
      const ir::Dim size = operand.type->dim(mark.axis);
      if (!size.is_known() || (mark.broadcasts && size.is(1))) continue;
      FL_CHECK(sizes[mark.label].value_or(size.value()) == size.value(), "incompatible shapes: {}",
               operand_types_of(node));
      sizes[mark.label] = size.value();
    }
  }
}

[[noreturn]] void refuse_unknown_rank(const ir::Value& value) {
  const ir::Node* node = value.node();
  if (node == nullptr) {
    fail(ErrorCode::kUnimplemented,
         "tracing needs the rank of each tensor, but that of argument {} is unknown: give it a "
         "shape, with None for any size",
         value.index());
  }
  fail(ErrorCode::kUnimplemented,
       "tracing needs the rank of each tensor, but cannot tell it for {} of ({}): either these do "
       "not fit, or the rank depends on the call",
       ir::describe(*node), operand_types_of(*node));
}

}  // namespace

bool is_tracing() { return current_trace != nullptr; }

Trace::Trace(ir::Graph& graph) : graph_(graph), outer_(std::exchange(current_trace, this)) {}

Trace::~Trace() { current_trace = outer_; }

Trace& Trace::current() {
  if (current_trace == nullptr) refuse_stray_tensor();
  return *current_trace;
}

std::string Trace::unique_name(std::string_view base) {
  const std::string scope = NameScope::current();
  const std::string name = scope.empty() ? std::string(base) : fmt::format("{}/{}", scope, base);
  const int earlier = name_counts_[name]++;
  return earlier == 0 ? name : fmt::format("{}_{}", name, earlier);
}

ir::Value* Trace::value_of(const Tensor& tensor) {
  const auto* handle = static_cast<const Handle*>(TracedValue::of(tensor));
  if (handle == nullptr) return graph_.constant(snapshot_of(tensor));
  if (std::ranges::count(open_, handle->region_id, &OpenRegion::id) == 0) refuse_stray_tensor();
  return handle->value;
}

ir::Operands Trace::values_of(std::span<const Tensor> tensors) {
  ir::Operands values;
  values.reserve(tensors.size());
  for (const Tensor& tensor : tensors) values.emplace_back(value_of(tensor));
  return values;
}

Tensor Trace::tensor_of(ir::Value* value, const PartialShape& expected) {
  if (const Tensor* constant = value->constant()) return *constant;
  if (!value->type().shape && expected) {
    value = add("EnsureShape"_op, {{"shape", expected}}, {value}).output();
  }
  const ir::Type& type = value->type();
  if (!type.shape) refuse_unknown_rank(*value);
  const std::optional<Shape> shape = type.static_shape();
  const std::optional<ops::Ints> ints = type.ints();
  if (shape && ints && shape->element_count() == std::ssize(*ints)) {
    return from_ints(type.dtype, *shape, *ints);
  }
  return TracedValue::wrap(type.dtype, Shape(*type.partial_shape()),
                           std::make_unique<Handle>(value, open_.back().id));
}

ir::Node& Trace::add(ops::OpId op, const ops::Attrs& attrs, const ir::Operands& operands,
                     ir::Regions regions) {
  const std::string name = unique_name(op.name());
  ir::Node& node = graph_.insert(position(), op, operands, attrs, name, std::move(regions));
  for (ir::Value* output : node.outputs()) {
    output->set_name(fmt::format("{}:{}", name, output->index()));
  }
  return node;
}

Tensors Trace::record(ops::OpId op, const ops::Attrs& attrs, std::span<const Tensor> inputs,
                      ir::Regions regions) {
  Tensors outputs;
  for (ir::Value* output : add(op, attrs, values_of(inputs), std::move(regions)).outputs()) {
    outputs.push_back(tensor_of(output));
  }
  return outputs;
}

void Trace::fill(ir::Region& region, const ir::Types& arguments, const TensorFunction& body) {
  struct Closer {
    std::vector<OpenRegion>& open;
    ~Closer() { open.pop_back(); }
  };
  open_.push_back({&region, ++last_region_id});
  const Closer closer{open_};

  Tensors given;
  for (const ir::Type& type : arguments) {
    ir::Value* argument = region.add_argument(ir::Type::declared(type.dtype, type.partial_shape()));
    given.push_back(type.constant.defined() ? type.constant : tensor_of(argument));
  }
  region.set_results(values_of(body(given)));
}

void record_op(const ops::OpInstance& op, std::span<const Tensor> inputs,
               std::span<Tensor> outputs) {
  Trace& trace = Trace::current();
  const ir::Node& node = trace.add(op.spec->id, op.attrs, trace.values_of(inputs));
  expect_agreeing_sizes(node);
  for (int i = 0; i < std::ssize(outputs); ++i) outputs[i] = trace.tensor_of(node.output(i));
}

std::unique_ptr<ir::Graph> trace_graph(const ir::Types& arguments, const TensorFunction& body) {
  ir::Graph graph;
  Trace(graph).fill(graph.root(), arguments, body);
  const std::vector<ir::Node*> nodes = graph.root().all_nodes();
  for (ir::Node* node : std::views::reverse(nodes)) ir::erase_if_dead(*node);
  // The copy has only the constants that are still read.
  return ir::copy_of(graph);
}

}  // namespace fuseline::eager

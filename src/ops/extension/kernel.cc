#include "ops/extension/kernel.h"

#include <algorithm>

#include "core/tensor_values.h"
#include "ops/axis_map.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// Passes rely on what a kernel declares, so each call holds it to that.
class KernelOp final : public Op {
 public:
  explicit KernelOp(AttrReader& reader) : KernelOp(reader.all()) {}

  Types infer(const OperandTypes& in) const override {
    Dim rows;
    for (const int index : kernel_.row_inputs) {
      FL_CHECK(index < in.size(), "{}: input {} should have rows, but it is given {} inputs",
               kernel_.label(), index, in.size());
      rows = merge(rows, in[index].dim(0));
    }
    Types types;
    for (const TensorType& declared : declared_for(in)) {
      Type& type = types.emplace_back(Type::declared(declared.dtype, declared.shape));
      if (type.rank() > 0) (*type.shape)[0] = merge(type.dim(0), rows);
    }
    return types;
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    if (kernel_.row_inputs.empty()) return;
    const AxisMap::Label rows = map.new_label();
    for (const int index : kernel_.row_inputs) map.mark(In(index), {rows, 0});
    for (int i = 0; i < map.result_count(); ++i) map.mark(Out(i), {rows, 0});
  }

  void lower(const OperandTypes& in, WeightPacker& /*packer*/) override {
    at_load_ = declared_for(in);
    // A call may be cut into blocks of rows, or joined with others.
    for (TensorType& type : at_load_) {
      if (!kernel_.row_inputs.empty() && type.shape && !type.shape->empty()) (*type.shape)[0] = -1;
    }
  }

  void run(Call& call) const override {
    std::vector<Tensor> inputs;
    std::vector<TensorType> input_types;
    inputs.reserve(call.size());
    input_types.reserve(call.size());
    for (int i = 0; i < call.size(); ++i) {
      input_types.push_back(tensor_type_of(inputs.emplace_back(call[i])));
    }
    const std::vector<TensorType> types = bound_.infer(input_types);
    FL_CHECK(std::ssize(types) == call.output_count(),
             "{}: it declared {} outputs at load, and {} in this call", kernel_.label(),
             call.output_count(), types.size());
    for (int i = 0; i < call.output_count(); ++i) {
      call.allocate(i, types[i].dtype, checked_shape(i, types[i], inputs));
    }
    bound_.compute(inputs, {&call.output(), types.size()});
    for (int i = 0; i < call.output_count(); ++i) {
      Tensor& output = call.output(i);
      FL_CHECK(output.dtype() == types[i].dtype && is_compatible(types[i].shape, output.shape()),
               "{}: it declared {} for output {}, but computed {}{}", kernel_.label(),
               describe(types[i]), i, output.dtype(), output.shape());
      if (output.dtype() == DType::kBool && output.is_exclusive()) normalize_bools(output);
    }
  }

 private:
  explicit KernelOp(const Attrs& attrs)
      : handle_(attrs.get<Tensor>(kKernelAttr)),
        kernel_(Object::unwrap<NamedKernel>(handle_)),
        bound_(kernel_.bind(attrs)) {}

  std::vector<TensorType> declared_for(const OperandTypes& in) const {
    std::vector<TensorType> inputs(in.size());
    for (int i = 0; i < in.size(); ++i) inputs[i] = tensor_type_of(in[i]);
    return bound_.infer(inputs);
  }

  Shape checked_shape(int index, const TensorType& type, const std::vector<Tensor>& inputs) const {
    FL_CHECK(type.shape && std::ranges::count(*type.shape, -1) == 0,
             "{}: in a call it must give all sizes, but output {} is {}", kernel_.label(), index,
             describe(type));
    FL_CHECK(at_load_.empty() || could_agree(at_load_[index], type),
             "{}: it declared {} for output {} at load, and {} in this call", kernel_.label(),
             describe(at_load_[index]), index, describe(type));
    Shape shape(*type.shape);
    for (const int input : kernel_.row_inputs) {
      FL_CHECK(input < std::ssize(inputs) && inputs[input].rank() > 0 && shape.rank() > 0 &&
                   inputs[input].dim(0) == shape[0],
               "{}: expected output {}, of shape {}, to have as many rows as input {}",
               kernel_.label(), index, shape, input);
    }
    return shape;
  }

  Tensor handle_;
  const NamedKernel& kernel_;
  BoundKernel bound_;
  std::vector<TensorType> at_load_;
};

const OpFamily kExtensionFamily{
    "extensions",
    {define<KernelOp>("Kernel"_op, {.operands = {variadic("inputs")}, .internal = true})}};

}  // namespace

std::string NamedKernel::label() const {
  return fmt::format("extension '{}', kernel '{}'", extension, name);
}

const NamedKernel& kernel_in(const Attrs& attrs) {
  return Object::unwrap<NamedKernel>(attrs.get<Tensor>(kKernelAttr));
}

TensorType tensor_type_of(const Type& type) {
  return {type.dtype, type.partial_shape(), type.constant};
}

TensorType tensor_type_of(const Tensor& tensor) {
  return {tensor.dtype(), Ints(tensor.shape().begin(), tensor.shape().end()),
          tensor.is_traced() ? Tensor() : tensor};
}

bool could_agree(const TensorType& a, const TensorType& b) {
  const auto could_equal = [](std::int64_t x, std::int64_t y) { return x < 0 || y < 0 || x == y; };
  return a.dtype == b.dtype &&
         (!a.shape || !b.shape || std::ranges::equal(*a.shape, *b.shape, could_equal));
}

std::string describe(const TensorType& type) {
  return fmt::format("{}{}", type.dtype, fuseline::to_string(type.shape));
}

}  // namespace fuseline::ops

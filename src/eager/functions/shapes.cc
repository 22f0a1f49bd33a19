// The functions that read a shape, or lay the same elements out under another.

#include <algorithm>
#include <cctype>
#include <numeric>

#include "eager/convert.h"
#include "eager/function.h"
#include "eager/run_op.h"
#include "eager/trace/sizes.h"
#include "eager/trace/tracing.h"
#include "fuseline/array.h"

namespace fuseline {
namespace eager {
namespace {

constinit const SharedOp kBroadcastTo("BroadcastTo"_op);
constinit const SharedOp kConcat("ConcatV2"_op);
constinit const SharedOp kExpandDims("ExpandDims"_op);
constinit const SharedOp kReshape("Reshape"_op);
constinit const SharedOp kReverse("ReverseV2"_op);
constinit const SharedOp kTile("Tile"_op);
constinit const SharedOp kTranspose("Transpose"_op);

Tensor shape(const Tensor& input, std::optional<DType> out_type) {
  const DType dtype = out_type.value_or(DType::kInt32);
  if (has_known_shape(input)) return index_tensor(input.shape().dims(), {input.rank()}, dtype);
  return apply(instantiate("Shape"_op, {{"out_type", dtype}}), input);
}

Tensor size(const Tensor& input, std::optional<DType> out_type) {
  const DType dtype = out_type.value_or(DType::kInt32);
  if (has_known_shape(input)) return index_tensor(std::array{input.size()}, {}, dtype);
  return apply(instantiate("Size"_op, {{"out_type", dtype}}), input);
}

Tensor rank(const Tensor& input) { return Tensor::scalar<std::int32_t>(input.rank()); }

Value identity(const Value& input) {
  return input.is<CompositeTensor>() ? input : Value(to_tensor(input));
}

// For the ops that take a tensor and a list of integers.
template <const SharedOp& kOp>
Tensor rearrange(const Tensor& input, const Value& integers) {
  return apply(kOp, input, to_indices(integers));
}

Tensor ensure_shape(const Tensor& x, const Value& shape) {
  PartialShape wanted;
  if (!shape.is_none()) {
    wanted.emplace();
    const bool is_one_size = shape.is<std::int64_t>();
    for (const Value& size : is_one_size ? Value::List(1, shape) : shape.items()) {
      wanted->push_back(size.is_none() ? -1 : size.as<std::int64_t>());
    }
  }
  FL_CHECK(may_have_shape(x, wanted), "expected shape {}, but found {}", to_string(wanted),
           x.shape());
  return with_checked_shape(x, wanted);
}

Tensor pad(const Tensor& tensor, const Value& paddings, std::string mode, const Value& filler) {
  std::ranges::transform(mode, mode.begin(), [](unsigned char c) { return std::toupper(c); });
  const Tensor amounts = to_indices(paddings);
  if (mode == "REFLECT" || mode == "SYMMETRIC") {
    return apply(instantiate("MirrorPad"_op, {{"mode", mode}}), tensor, amounts);
  }
  if (mode != "CONSTANT") {
    fail(ErrorCode::kBadValue, "`mode` must be CONSTANT, REFLECT or SYMMETRIC, found {}", mode);
  }
  const auto* number = filler.get_if<std::int64_t>();
  if (number != nullptr && *number == 0) return apply(instantiate("Pad"_op), tensor, amounts);
  return apply(instantiate("PadV2"_op), tensor, amounts, to_operand(filler, tensor.dtype()));
}

Tensor squeeze(const Tensor& input, const Value& axis) {
  const ops::Ints axes = axis.is_none() ? ops::Ints() : to_int_list(axis);
  return apply(instantiate("Squeeze"_op, {{"squeeze_dims", axes}}), input);
}

// `conjugate` changes nothing, as no eager tensor is complex.
Tensor transpose(const Tensor& a, const Value& perm) {
  if (!perm.is_none()) return apply(kTranspose, a, to_indices(perm));
  ops::Ints reversed(a.rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return apply(kTranspose, a, int_vector(reversed));
}

Tensor concat(const Value& values, std::int64_t axis) {
  const auto* literal = values.get_if<detail::Literal>();
  if (values.is<Tensor>() || (literal != nullptr && literal->is_array)) return to_tensor(values);
  std::vector<Tensor> inputs = to_matching_tensors(values.items());
  FL_CHECK(!inputs.empty(), "`values` must hold at least one tensor");
  if (inputs.size() == 1) return inputs[0];
  inputs.push_back(int_scalar(axis));
  return run_op<1>(kConcat, inputs)[0];
}

Tensor stack(const Value& values, int axis) {
  Value::List items = values.items();
  if (items.empty()) return to_tensor(values);
  // Along the first axis, TensorFlow reads the items as one nested list.
  if (axis == 0) items[0] = to_operand(items[0], natural_dtype(values));
  const std::vector<Tensor> inputs = to_matching_tensors(items);
  axis = to_axis(axis, inputs[0].rank() + 1);
  return run_op<1>(instantiate("Pack"_op, {{"axis", axis}}), inputs)[0];
}

Value parts_of(ops::OpId op, const ops::Attrs& attrs, const std::vector<Tensor>& inputs,
               std::int64_t count) {
  FL_CHECK(count >= 0 && count <= kMostParts, "the number of parts must be in [0, {}], found {}",
           kMostParts, count);
  std::vector<Tensor> parts(count);
  run_op(instantiate(op, attrs), inputs, parts);
  return parts;
}

Value unstack(const Tensor& value, std::optional<std::int64_t> num, int axis) {
  const int along = to_axis(axis, value.rank());
  const std::int64_t count = num ? *num : value.dim(along);
  return parts_of("Unpack"_op, {{"num", count}, {"axis", axis}}, {value}, count);
}

Value split(const Tensor& value, const Value& num_or_size_splits, int axis,
            std::optional<std::int64_t> num) {
  const Tensor sizes = to_indices(num_or_size_splits);
  const Tensor at = Tensor::scalar<std::int32_t>(axis);
  if (sizes.rank() == 0) {
    const auto count = num_or_size_splits.as<std::int64_t>();
    return parts_of("Split"_op, {{"num_split", count}}, {at, value}, count);
  }
  const std::int64_t count = num.value_or(sizes.size());
  return parts_of("SplitV"_op, {{"num_split", count}}, {value, sizes, at}, count);
}

}  // namespace
}  // namespace eager

using eager::call;

Value shape(const Value& input, DType out_type, std::string_view name) {
  return call<"shape", "input out_type name", eager::shape, eager::kReadsNoElements>(
      input, out_type, name);
}

Value size(const Value& input, DType out_type, std::string_view name) {
  return call<"size", "input out_type name", eager::size, eager::kReadsNoElements>(input, out_type,
                                                                                   name);
}

Value rank(const Value& input, std::string_view name) {
  return call<"rank", "input name", eager::rank, eager::kReadsNoElements>(input, name);
}

Value identity(const Value& input, std::string_view name) {
  return call<"identity", "input name", eager::identity, eager::kReadsNoElements>(input, name);
}

Value reshape(const Value& tensor, const Value& shape, std::string_view name) {
  return call<"reshape", "tensor shape name", eager::rearrange<eager::kReshape>,
              eager::kReadsNoElements>(tensor, shape, name);
}

Value expand_dims(const Value& input, int axis, std::string_view name) {
  return call<"expand_dims", "input axis name", eager::rearrange<eager::kExpandDims>,
              eager::kReadsNoElements>(input, axis, name);
}

Value squeeze(const Value& input, const Value& axis, std::string_view name) {
  return call<"squeeze", "input axis name", eager::squeeze, eager::kReadsNoElements>(input, axis,
                                                                                     name);
}

Value transpose(const Value& a, const Value& perm, std::string_view name) {
  return call<"transpose", "a perm conjugate name", eager::transpose>(a, perm, false, name);
}

Value tile(const Value& input, const Value& multiples, std::string_view name) {
  return call<"tile", "input multiples name", eager::rearrange<eager::kTile>, eager::kGrows>(
      input, multiples, name);
}

Value broadcast_to(const Value& input, const Value& shape, std::string_view name) {
  return call<"broadcast_to", "input shape name", eager::rearrange<eager::kBroadcastTo>,
              eager::kGrows>(input, shape, name);
}

Value reverse(const Value& tensor, const Value& axis, std::string_view name) {
  return call<"reverse", "tensor axis name", eager::rearrange<eager::kReverse>>(tensor, axis, name);
}

Value pad(const Value& tensor, const Value& paddings, const PadOptions& options) {
  return call<"pad", "tensor paddings mode constant_values name", eager::pad, eager::kGrows>(
      tensor, paddings, options.mode, options.constant_values, options.name);
}

Value ensure_shape(const Value& x, const Value& shape, std::string_view name) {
  return call<"ensure_shape", "x shape name", eager::ensure_shape, eager::kReadsNoElements>(
      x, shape, name);
}

Value concat(const Value& values, int axis, std::string_view name) {
  return call<"concat", "values axis name", eager::concat>(values, axis, name);
}

Value stack(const Value& values, int axis, std::string_view name) {
  return call<"stack", "values axis name", eager::stack>(values, axis, name);
}

Value::List unstack(const Value& value, std::optional<std::int64_t> num, int axis,
                    std::string_view name) {
  return call<"unstack", "value num axis name", eager::unstack>(value, num, axis, name).items();
}

Value::List split(const Value& value, const Value& num_or_size_splits, int axis,
                  std::string_view name) {
  return call<"split", "value num_or_size_splits axis num name", eager::split>(
             value, num_or_size_splits, axis, Value(), name)
      .items();
}

}  // namespace fuseline

#include "eager/convert.h"
#include "eager/function.h"
#include "eager/run_op.h"
#include "eager/trace/sizes.h"
#include "eager/trace/tracing.h"
#include "fuseline/array.h"
#include "fuseline/math.h"

namespace fuseline {
namespace eager {
namespace {

constinit const SharedOp kFill("Fill"_op);
constinit const SharedOp kRange("Range"_op);

// `shape` is an integer, or a list or vector of them.
Tensor filled(const Value& shape, Tensor value) {
  const Tensor sizes = to_indices(shape);
  if (!is_integer(sizes.dtype()) || sizes.rank() > 1) {
    fail(ErrorCode::kBadType, "expected an integer or a list of them, found {}", shape.describe());
  }
  const Tensor vector = sizes.rank() == 0 ? reshaped(sizes, {1}) : sizes;
  return apply(kFill, sizes.dtype() == DType::kInt32 ? vector : cast_tensor(vector, DType::kInt64),
               std::move(value));
}

Tensor one_of(DType dtype) {
  if (dtype == DType::kString) fail(ErrorCode::kBadType, "a string tensor cannot hold ones");
  return cast_tensor(Tensor::scalar(true), dtype);
}

void refuse_layout(const Value& layout) {
  if (!layout.is_none()) fail(ErrorCode::kUnimplemented, "`layout` must be None");
}

Tensor make_constant(const Value& value, std::optional<DType> dtype, const Value& shape) {
  const auto* given = value.get_if<Tensor>();
  if (given != nullptr && dtype && given->dtype() != *dtype) {
    fail(ErrorCode::kBadType, "expected dtype {}, found {}", *dtype, value.describe());
  }
  Tensor tensor = dtype ? to_tensor(value, *dtype) : to_tensor(value);
  if (shape.is_none()) return tensor;

  const Shape wanted(to_int_list(shape));
  if (std::any_of(wanted.begin(), wanted.end(), [](std::int64_t size) { return size < 0; })) {
    fail(ErrorCode::kBadValue, "`shape` must have no negative size, found {}", wanted);
  }
  if (tensor.size() == wanted.element_count())
    return reshaped(tensor, Sizes(wanted.begin(), wanted.end()));
  if (tensor.size() == 1) return filled(wanted, reshaped(tensor, {}));
  fail(ErrorCode::kBadType, "{} elements cannot fill shape {}", tensor.size(), wanted);
}

Tensor convert(const Value& value, std::optional<DType> dtype, std::optional<DType> hint) {
  if (dtype) return to_tensor(value, *dtype);
  return hint ? to_tensor_like(value, *hint) : to_tensor(value);
}

Tensor zeros(const Value& shape, DType dtype, const Value& layout) {
  refuse_layout(layout);
  return filled(shape, Tensor::zeros(dtype, {}));
}

Tensor ones(const Value& shape, DType dtype, const Value& layout) {
  refuse_layout(layout);
  return filled(shape, one_of(dtype));
}

template <auto kMake>
Tensor like(const Tensor& input, std::optional<DType> dtype, const Value& layout) {
  const Value sizes = has_known_shape(input) ? Value(input.shape()) : shape(input, DType::kInt64);
  return kMake(sizes, dtype.value_or(input.dtype()), layout);
}

Tensor fill(const Value& dims, const Tensor& value, const Value& layout) {
  refuse_layout(layout);
  return filled(dims, value);
}

// Unlike other functions, range() promotes: to the last of these that any argument has.
DType range_dtype(std::initializer_list<const Value*> bounds) {
  DType widest = DType::kInt32;
  for (const DType dtype :
       {DType::kInt64, DType::kFloat16, DType::kBFloat16, DType::kFloat32, DType::kFloat64}) {
    for (const Value* bound : bounds) {
      if (natural_dtype(*bound) == dtype) widest = dtype;
    }
  }
  return widest;
}

Tensor make_range(const Value& start, const Value& limit, const Value& delta,
                  std::optional<DType> dtype) {
  if (limit.is_none()) return make_range(0, start, delta, dtype);
  const DType common = dtype ? *dtype : range_dtype({&start, &limit, &delta});
  const auto bound = [&](const Value& value) {
    return cast_tensor(to_tensor_like(value, common), common);
  };
  return apply(kRange, bound(start), bound(limit), bound(delta));
}

Tensor one_hot(const Value& indices, const Value& depth, const Value& on_value,
               const Value& off_value, std::optional<int> axis, std::optional<DType> dtype) {
  const Value& given = on_value.is_none() ? off_value : on_value;
  if (!dtype) dtype = given.is_none() ? DType::kFloat32 : natural_dtype(given);
  return apply(instantiate("OneHot"_op, {{"axis", axis.value_or(-1)}}), to_indices(indices),
               int32_scalar(depth),
               on_value.is_none() ? one_of(*dtype) : to_tensor(on_value, *dtype),
               off_value.is_none() ? Tensor::zeros(*dtype, {}) : to_tensor(off_value, *dtype));
}

Value sequence_mask(const Tensor& lengths, const Value& maxlen, DType dtype) {
  const Value steps = maxlen.is_none() ? math::maximum(math::reduce_max(lengths), 0) : maxlen;
  const Tensor positions = fuseline::range(steps);
  const Tensor limits = expand_dims(cast_tensor(lengths, positions.dtype()), -1);
  return cast_tensor(math::less(positions, limits), dtype);
}

}  // namespace
}  // namespace eager

using eager::call;

Tensor constant(const Value& value, std::optional<DType> dtype, const Value& shape,
                std::string_view name) {
  return call<"constant", "value dtype shape name", eager::make_constant>(value, dtype, shape,
                                                                          name);
}

Value convert_to_tensor(const Value& value, std::optional<DType> dtype,
                        std::optional<DType> dtype_hint, std::string_view name) {
  return call<"convert_to_tensor", "value dtype dtype_hint name", eager::convert>(value, dtype,
                                                                                  dtype_hint, name);
}

Value zeros(const Value& shape, DType dtype, std::string_view name) {
  return call<"zeros", "shape dtype name layout", eager::zeros, eager::kGrows>(shape, dtype, name,
                                                                               Value());
}

Value ones(const Value& shape, DType dtype, std::string_view name) {
  return call<"ones", "shape dtype name layout", eager::ones, eager::kGrows>(shape, dtype, name,
                                                                             Value());
}

Value zeros_like(const Value& input, std::optional<DType> dtype, std::string_view name) {
  return call<"zeros_like", "input dtype name layout", eager::like<eager::zeros>, eager::kUnary>(
      input, dtype, name, Value());
}

Value ones_like(const Value& input, std::optional<DType> dtype, std::string_view name) {
  return call<"ones_like", "input dtype name layout", eager::like<eager::ones>, eager::kUnary>(
      input, dtype, name, Value());
}

Value fill(const Value& dims, const Value& value, std::string_view name) {
  return call<"fill", "dims value name layout", eager::fill, eager::kGrows>(dims, value, name,
                                                                            Value());
}

Value range(const Value& start, const Value& limit, const Value& delta, std::optional<DType> dtype,
            std::string_view name) {
  return call<"range", "start limit delta dtype name", eager::make_range, eager::kGrows>(
      start, limit, delta, dtype, name);
}

Value sequence_mask(const Value& lengths, const Value& maxlen, DType dtype, std::string_view name) {
  return call<"sequence_mask", "lengths maxlen dtype name", eager::sequence_mask, eager::kGrows>(
      lengths, maxlen, dtype, name);
}

Value one_hot(const Value& indices, const Value& depth, const OneHotOptions& options) {
  return call<"one_hot", "indices depth on_value off_value axis dtype name", eager::one_hot,
              eager::kGrows>(indices, depth, options.on_value, options.off_value, options.axis,
                             options.dtype, options.name);
}

}  // namespace fuseline

#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "fuseline/value.h"

// TensorFlow's rules for turning arguments into tensors. A Tensor is never cast. Numbers, lists and
// arrays take the dtype that is asked for, except that only an array's floats may become integers.
namespace fuseline::eager {

// The most parts that one tensor may be split into. Each part has a handle, which costs memory even
// if it is empty.
inline constexpr std::int64_t kMostParts = 1 << 24;

// The dtype of the first tensor among `values`, or else what their literals suggest together. An
// array follows whatever stands before it.
DType common_dtype(std::span<const Value* const> values);
inline DType common_dtype(std::initializer_list<const Value*> values) {
  return common_dtype(std::span(values.begin(), values.size()));
}
inline DType natural_dtype(const Value& value) { return common_dtype({&value}); }

Tensor to_tensor(const Value& value);
// Throws kBadValue for a tensor of another dtype, and kBadType for literals that cannot take it.
Tensor to_tensor(const Value& value, DType dtype);
// Takes `hint` if it can, and else keeps its own dtype, for the op to refuse.
Tensor to_tensor_like(const Value& value, DType hint);
// Like to_tensor_like(), but throws kBadType for literals that cannot take `dtype`.
Tensor to_operand(const Value& value, DType dtype);
// Each like the first tensor among them.
std::vector<Tensor> to_matching_tensors(const Value::List& values);
// The same, but an array keeps its dtype, for the op to refuse if it differs.
std::vector<Tensor> to_tensors_of_own_dtypes(Value::List values);
// Sizes, axes or indices. An empty list is int32.
Tensor to_indices(const Value& value);
// An integer, or a list or vector of them.
std::vector<std::int64_t> to_int_list(const Value& value);
// An axis in [-rank, rank), as one in [0, rank). Throws kBadValue, where ops throw
// kInvalidArgument.
int to_axis(std::int64_t axis, int rank);

Tensor cast_tensor(const Tensor& tensor, DType dtype);
// Integers as a tensor of `dtype`, which is int32 or int64. Throws if one does not fit.
Tensor index_tensor(std::span<const std::int64_t> values, Shape shape, DType dtype);

}  // namespace fuseline::eager

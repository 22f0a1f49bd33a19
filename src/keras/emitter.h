#pragma once

#include <cstdint>
#include <vector>

#include "graph/builder.h"
#include "keras/datum.h"

namespace fuseline::keras {

using ir::Value;
using ops::Ints;

// Every value between layers has a known rank. These throw for one that has not.
int rank_of(const Value* x);
// In [0, rank), from an axis that may count from the end. Throws if there is no such axis.
int axis_in(std::int64_t axis, int rank);
// -1 when it is dynamic.
std::int64_t size_or_unknown(const Value* x, std::int64_t axis);
// Throws when it is dynamic.
std::int64_t known_size(const Value* x, std::int64_t axis);
inline DType dtype_of(const Value* x) { return x->type().dtype; }

// The result of an op on constants, computed now: for weights that need another layout.
Tensor computed(ir::OpId op, const std::vector<Tensor>& operands, const ir::Attrs& attrs = {});

// Adds TensorFlow's ops to a graph. Whatever has no method here is one call of op() or node().
class Emitter : public ir::Builder {
 public:
  using Builder::Builder;

  // A scalar of the dtype of `like`.
  Value* scalar_like(double value, const Value* like) const;
  // A tensor as it is, and nested lists of numbers, bools, text or tensors as one. Without a
  // `dtype`, a literal gets its declared one, or else float32, int32, bool or string.
  Value* value_of(const Datum& datum, std::optional<DType> dtype = {}) const;
  // `x` itself, if it has that dtype.
  Value* cast(Value* x, DType dtype) const;

  Value* add(Value* a, Value* b) const { return op("AddV2"_op, {a, b}); }
  Value* sub(Value* a, Value* b) const { return op("Sub"_op, {a, b}); }
  Value* mul(Value* a, Value* b) const { return op("Mul"_op, {a, b}); }
  Value* div(Value* a, Value* b) const { return op("RealDiv"_op, {a, b}); }
  Value* add(Value* a, double b) const { return add(a, scalar_like(b, a)); }
  Value* mul(Value* a, double b) const { return mul(a, scalar_like(b, a)); }
  Value* clip(Value* x, double least, double most) const;
  // Broadcasts all three.
  Value* select(Value* condition, Value* a, Value* b) const;
  // With "Sum"_op, "Mean"_op, "Max"_op, "Any"_op and the like.
  Value* reduce(ir::OpId reduction, Value* x, const Ints& axes, bool keep_dims = false) const;
  // The last axis of `x`, of any rank, times a matrix.
  Value* project(Value* x, Value* matrix) const;

  // An int32 scalar, which is a constant when the size is known.
  Value* size(Value* x, std::int64_t axis) const;
  // One for each axis.
  std::vector<Value*> sizes(Value* x) const;
  // To constant sizes, or to int32 scalars. One may be -1.
  Value* reshape(Value* x, const Ints& shape) const;
  Value* reshape_to(Value* x, const std::vector<Value*>& sizes) const;
  Value* fill(const std::vector<Value*>& sizes, Value* scalar) const;
  Value* expand_dims(Value* x, std::int64_t axis) const;
  Value* squeeze(Value* x, std::int64_t axis) const;
  Value* transpose(Value* x, const Ints& permutation) const;
  Value* reverse(Value* x, std::int64_t axis) const;
  Value* concat(const std::vector<Value*>& parts, std::int64_t axis) const;
  Value* stack(const std::vector<Value*>& parts, std::int64_t axis = 0) const;
  // Into equal parts.
  std::vector<Value*> split(Value* x, int count, std::int64_t axis) const;
  // x[..., index, ...], which loses the axis.
  Value* pick(Value* x, std::int64_t axis, std::int64_t index) const;
};

}  // namespace fuseline::keras

#include "graph/builder.h"

#include "core/tensor_values.h"

namespace fuseline::ir {

Node& Builder::node(OpId id, const Operands& operands, const Attrs& attrs, Regions regions) const {
  return graph().insert(*position_, id, operands, attrs, name_, std::move(regions));
}

Value* Builder::op(OpId id, const Operands& operands, const Attrs& attrs) const {
  return node(id, operands, attrs).output();
}

Value* Builder::int_scalar(std::int64_t value, DType dtype) const {
  return constant(from_ints(dtype, {}, {&value, 1}));
}

Value* Builder::int_vector(const std::vector<std::int64_t>& values, DType dtype) const {
  return constant(from_ints(dtype, {static_cast<std::int64_t>(values.size())}, values));
}

Value* Builder::float_scalar(double value, DType dtype) const {
  return constant(from_doubles(dtype, {}, {&value, 1}));
}

}  // namespace fuseline::ir

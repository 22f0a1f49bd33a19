#include "ops/op.h"

namespace fuseline::ops {

Types OperandTypes::infer_region(int /*region*/, const Types& /*arguments*/) const {
  fail(ErrorCode::kInternal, "an op with regions can run only inside a graph");
}

Tensor Call::take(int index) {
  const Tensor& input = (*this)[index];
  if (frame_.inputs[index].is_last_use == 0) return input;
  return std::move(*frame_.slots[frame_.inputs[index].slot]);
}

Tensor& Call::allocate(int index, DType dtype, Shape shape) {
  return frame_.outputs[index] = context_.allocate(dtype, std::move(shape));
}

void Call::refuse_input(int index) const {
  fail(ErrorCode::kInvalidArgument, "expected at least {} inputs, found {}", index + 1, size());
}

}  // namespace fuseline::ops

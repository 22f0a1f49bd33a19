#pragma once

#include "fuseline/tensor.h"
#include "kernels/packed_weights.h"
#include "ops/weights/matrix_stack.h"

namespace fuseline::ops {

// What PackedConstant::pack() has made of a constant on this SIMD target, as a compiled file holds
// it. A constant is known by its address.
struct ReadyWeights {
  Tensor source;
  MatrixStack stack;
  kernels::WeightFormat format;
  Tensor bytes;
};

}  // namespace fuseline::ops

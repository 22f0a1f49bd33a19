#pragma once

#include <memory>

#include "ops/op.h"
#include "ops/weights/packed_constant.h"

namespace fuseline::ops {

// Packs operand `index` for kernels::multiply_exactly(), if it is a constant int8 matrix, and
// otherwise gives null. The op is then given only its dtype and shape.
std::shared_ptr<const PackedConstant> lower_int8_matrix(const OperandTypes& in, int index,
                                                        bool is_transposed, WeightPacker& packer);

// a b in int32, for an int8 `a` of any rank whose last axis is b's depth.
Tensor int8_product(const Context& context, const Tensor& a, const kernels::PackedWeights& b);

}  // namespace fuseline::ops

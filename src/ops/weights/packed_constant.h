#pragma once

#include "kernels/packed_weights.h"
#include "ops/weights/matrix_stack.h"

namespace fuseline::ops {

// A floating or int8 constant that exists only in packed form. Nothing is lost, so it can be
// unpacked.
struct PackedConstant {
  DType dtype;
  Shape shape;
  MatrixStack stack;  // It reads each element once.
  kernels::SharedWeights weights;
  kernels::WeightFormat format = kernels::WeightFormat::kFloat32;  // One that holds every element.

  static bool can_pack(const Tensor& constant, const MatrixStack& stack);
  static kernels::SharedWeights pack(
      const Tensor& constant, const MatrixStack& stack,
      kernels::WeightFormat format = kernels::WeightFormat::kFloat32);
  // Where `bytes` are what pack() would make of it. Null if their size or alignment is wrong.
  kernels::SharedWeights weights_in(Tensor bytes) const;
  Tensor unpack() const;
};

// What an op is given in place of a constant that it has packed: no elements.
inline Tensor shape_only(DType dtype, const Shape& shape) {
  return Tensor::borrow(dtype, shape, nullptr);
}

}  // namespace fuseline::ops

#pragma once

#include <memory>

#include "kernels/matmul.h"
#include "ops/op.h"
#include "ops/weights/packed_constant.h"

namespace fuseline::ops {

// The right operand of an op's products. If it is a floating constant it is packed at load, and the
// tensor that the op is given for it has no elements.
class ProductOperand {
 public:
  // For operand `index`, a constant that is read as `stack`.
  void lower(const OperandTypes& in, int index, const MatrixStack& stack, WeightPacker& packer);
  // For an operand that the op needs to be a float32 matrix. It need not be a constant.
  void lower_matrix(const OperandTypes& in, int index, WeightPacker& packer);

  bool is_packed() const { return packed_ != nullptr; }
  const kernels::PackedWeights& packed() const { return *packed_->weights; }
  // Null unless it was packed as this stack.
  const kernels::PackedWeights* packed_as(const MatrixStack& stack) const {
    return packed_ && packed_->stack == stack ? packed_->weights.get() : nullptr;
  }
  // The operand with its elements, which is slow if it was packed.
  Tensor elements(const Tensor& given) const { return packed_ ? packed_->unpack() : given; }

  // For lower_matrix(). Unless it was packed at load, it is packed into `scratch`.
  const kernels::PackedWeights& matrix(const Tensor& given, kernels::PackedWeights& scratch) const;

 private:
  std::shared_ptr<const PackedConstant> packed_;
};

}  // namespace fuseline::ops

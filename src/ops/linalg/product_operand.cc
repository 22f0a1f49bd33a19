#include "ops/linalg/product_operand.h"

#include "ops/weights/weight_packer.h"

namespace fuseline::ops {

void ProductOperand::lower(const OperandTypes& in, int index, const MatrixStack& stack,
                           WeightPacker& packer) {
  if (!PackedConstant::can_pack(in[index].constant, stack)) return;
  packed_ = packer.pack(in[index].constant, stack);
  packer.release(index);
}

void ProductOperand::lower_matrix(const OperandTypes& in, int index, WeightPacker& packer) {
  if (const Tensor& w = in[index].constant; w.dtype() == DType::kFloat32 && w.rank() == 2) {
    lower(in, index, MatrixStack::on_last_axes(w.shape()), packer);
  }
}

const kernels::PackedWeights& ProductOperand::matrix(const Tensor& given,
                                                     kernels::PackedWeights& scratch) const {
  if (packed_) return *packed_->weights;
  scratch.assign(
      kernels::MatrixView::row_major(given.data<float>().data(), given.dim(0), given.dim(1)));
  return scratch;
}

}  // namespace fuseline::ops

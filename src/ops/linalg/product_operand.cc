#include "ops/linalg/product_operand.h"

#include "ops/weights/weight_packer.h"

namespace fuseline::ops {

Type type_of_product(const Type& x, const Type& matrix) {
  if (x.dtype != DType::kFloat32) refuse_unsupported(x.dtype);
  if (x.rank() < 2) return Type(DType::kFloat32);
  Dims shape = *x.shape;
  shape.back() = matrix.dim(1);
  return Type(DType::kFloat32, shape);
}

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

void ProductOperand::lower_matrix_compactly(const OperandTypes& in, int index,
                                            WeightPacker& packer) {
  const Tensor& w = in[index].constant;
  if (w.dtype() != DType::kFloat32 || w.rank() != 2 || w.size() == 0) return;
  const MatrixStack stack = MatrixStack::on_last_axes(w.shape());
  packed_ = packer.pack(w, stack, lossless_format(stack.matrix(w, 0)));
  packer.release(index);
}

void ProductOperand::narrow_or_lower(const OperandTypes& in, int index, const MatrixStack& stack,
                                     WeightPacker& packer, const Ints& parts) {
  const Tensor& constant = in[index].constant;
  if (packer.precision() != Precision::kExact && PackedConstant::can_pack(constant, stack)) {
    narrowed_ = packer.narrow(constant, stack, parts);
  }
  if (!narrowed_) return lower(in, index, stack, packer);
  packer.release(index);
}

void ProductOperand::narrow_or_lower_matrix(const OperandTypes& in, int index, WeightPacker& packer,
                                            const Ints& parts) {
  if (const Tensor& w = in[index].constant; w.dtype() == DType::kFloat32 && w.rank() == 2) {
    narrow_or_lower(in, index, MatrixStack::on_last_axes(w.shape()), packer, parts);
  }
}

Tensor ProductOperand::elements(const Tensor& given) const {
  FL_CHECK(!narrowed_, "the weights {} were narrowed for an input of another shape", given.shape());
  return packed_ ? packed_->unpack() : given;
}

const kernels::PackedWeights& ProductOperand::matrix(const Tensor& given,
                                                     kernels::PackedWeights& scratch) const {
  if (packed_) return *packed_->weights;
  scratch.assign(
      kernels::MatrixView::row_major(given.data<float>().data(), given.dim(0), given.dim(1)));
  return scratch;
}

}  // namespace fuseline::ops

#include "ops/linalg/integer_operand.h"

#include "kernels/matmul.h"
#include "ops/weights/weight_packer.h"

namespace fuseline::ops {

std::shared_ptr<const PackedConstant> lower_int8_matrix(const OperandTypes& in, int index,
                                                        bool is_transposed, WeightPacker& packer) {
  const Tensor& w = in[index].constant;
  if (w.dtype() != DType::kInt8 || w.rank() != 2 || w.size() == 0) return nullptr;
  packer.release(index);
  return packer.pack(w, MatrixStack::on_last_axes(w.shape(), is_transposed),
                     kernels::WeightFormat::kExactInt8);
}

Tensor int8_product(const Context& context, const Tensor& a, const kernels::PackedWeights& b) {
  FL_CHECK(a.dtype() == DType::kInt8 && a.shape().back() == b.depth(),
           "the inner sizes of a product must agree: expected int8 of width {}, found {}{}",
           b.depth(), a.dtype(), a.shape());
  Shape shape = a.shape();
  shape[shape.rank() - 1] = b.columns();
  Tensor c = context.allocate(DType::kInt32, std::move(shape));
  if (c.size() == 0) return c;
  kernels::multiply_exactly(context,
                            {.rows = c.size() / b.columns(),
                             .a = {a.data<std::int8_t>().data(), b.depth()},
                             .c = {c.mutable_data<std::int32_t>().data(), b.columns()}},
                            b);
  return c;
}

}  // namespace fuseline::ops

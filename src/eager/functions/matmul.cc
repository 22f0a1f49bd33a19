#include "eager/convert.h"
#include "eager/function.h"
#include "eager/run_op.h"
#include "fuseline/linalg.h"

namespace fuseline {
namespace eager {
namespace {

template <bool kMatrices, bool kTransposeA, bool kTransposeB>
ops::Attrs transposing() {
  return {{kMatrices ? "transpose_a" : "adj_x", kTransposeA},
          {kMatrices ? "transpose_b" : "adj_y", kTransposeB}};
}

template <FixedString kOp, bool kMatrices>
constinit const SharedOp kProducts[2][2] = {
    {SharedOp(ops::OpId::of<kOp>(), transposing<kMatrices, false, false>),
     SharedOp(ops::OpId::of<kOp>(), transposing<kMatrices, false, true>)},
    {SharedOp(ops::OpId::of<kOp>(), transposing<kMatrices, true, false>),
     SharedOp(ops::OpId::of<kOp>(), transposing<kMatrices, true, true>)},
};

// With no complex tensors an adjoint is a transpose. The other parameters are hints.
Tensor matmul(const Value& a, const Value& b, bool transpose_a, bool transpose_b, bool adjoint_a,
              bool adjoint_b, const Value& /*a_is_sparse*/, const Value& /*b_is_sparse*/,
              std::optional<DType> output_type) {
  if ((transpose_a && adjoint_a) || (transpose_b && adjoint_b)) {
    fail(ErrorCode::kBadValue, "a matrix may be transposed or adjoint, but not both");
  }
  const DType dtype = common_dtype({&a, &b});
  const auto operand = [&](const Value& value) {
    const Tensor tensor = to_tensor_like(value, dtype);
    return output_type ? cast_tensor(tensor, *output_type) : tensor;
  };
  Tensor left = operand(a);
  Tensor right = operand(b);
  const auto& products = left.rank() == 2 && right.rank() == 2 ? kProducts<"MatMul", true>
                                                               : kProducts<"BatchMatMulV2", false>;
  return apply(products[transpose_a || adjoint_a][transpose_b || adjoint_b], std::move(left),
               std::move(right));
}

}  // namespace
}  // namespace eager

Value linalg::matmul(const Value& a, const Value& b, const MatMulOptions& options) {
  return eager::call<"linalg.matmul",
                     "a b transpose_a transpose_b adjoint_a adjoint_b a_is_sparse b_is_sparse "
                     "output_type grad_a grad_b name",
                     eager::matmul>(
      a, b, options.transpose_a, options.transpose_b, /*adjoint_a*/ false, /*adjoint_b*/ false,
      /*a_is_sparse*/ false, /*b_is_sparse*/ false, options.output_type, /*grad_a*/ false,
      /*grad_b*/ false, options.name);
}

}  // namespace fuseline

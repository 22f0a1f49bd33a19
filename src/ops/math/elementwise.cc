#include "ops/math/elementwise.h"

#include "ops/axis_map.h"
#include "ops/math/broadcast.h"
#include "ops/math/cast.h"

namespace fuseline::ops {
namespace {

using OperandList = std::array<const Tensor*, Broadcast::kMostOperands>;

DType next_wider(DType dtype) {
  switch (dtype) {
    case DType::kFloat16:
    case DType::kBFloat16: return DType::kFloat32;
    case DType::kFloat32: return DType::kFloat64;
    case DType::kInt8:
    case DType::kInt16:
    case DType::kUInt8:
    case DType::kUInt16: return DType::kInt32;
    case DType::kInt32:
    case DType::kUInt32: return DType::kInt64;
    default: return DType::kInvalid;
  }
}

double nanoseconds_each(const ElementFunction& function, DType dtype) {
  if (dtype == DType::kFloat32 && function.vector) return 0.25;
  return (is_floating(dtype) || is_complex(dtype)) && !function.gives_bool ? 4 : 1;
}

void expect_same_dtype(DType first, DType other) {
  FL_CHECK(first == other, "expected operands of one dtype, found {} and {}", first, other);
}

}  // namespace

kernels::MapKernel ElementwiseOp::kernel_for(DType dtype) const {
  if (dtype == DType::kFloat32 && function_.vector && !function_.gives_bool) {
    return kernels::float_kernel(*function_.vector);
  }
  return function_.loops[static_cast<int>(dtype)];
}

DType ElementwiseOp::working_dtype(DType dtype) const {
  for (DType wider = dtype; wider != DType::kInvalid; wider = next_wider(wider)) {
    if (kernel_for(wider) != nullptr) return wider;
  }
  refuse_unsupported(dtype);
}

Types ElementwiseOp::infer(const OperandTypes& in) const {
  working_dtype(in[0].dtype);
  Type out(function_.result_for(in[0].dtype), in[0].shape);
  for (int k = 1; k < in.size(); ++k) {
    expect_same_dtype(in[0].dtype, in[k].dtype);
    out.shape = broadcast(out.shape, in[k].shape);
  }
  const int last = in.size() - 1;
  infer_integer_facts(function_.rule, in[0], in[last > 0 ? 1 : 0], in[last], out);
  return {out};
}

void ElementwiseOp::map_axes(const OperandTypes& in, AxisMap& map) const {
  map.elementwise();
  for (int k = 0; k < in.size() && function_.rule == IntegerRule::kMaximum; ++k) map.convert(k);
}

void ElementwiseOp::run(Call& call) const {
  OperandList operands{};
  for (int k = 0; k < function_.operands; ++k) operands[k] = &call[k];
  run_on(call, std::span(operands).first(function_.operands));
}

void ElementwiseOp::run_on(Call& call, std::span<const Tensor* const> operands) const {
  const DType dtype = operands[0]->dtype();
  for (const Tensor* operand : operands) expect_same_dtype(dtype, operand->dtype());
  const DType result = function_.result_for(dtype);

  if (const kernels::MapKernel kernel = kernel_for(dtype)) {
    const Broadcast walk(operands);
    walk.apply(kernel, reuse_or_allocate(call, result, walk.shape()), call.threads(),
               nanoseconds_each(function_, dtype));
    return;
  }
  const DType working = working_dtype(dtype);
  std::array<Tensor, Broadcast::kMostOperands> wide;
  OperandList wide_operands{};
  for (std::size_t k = 0; k < operands.size(); ++k) {
    wide[k] = cast(call.context(), *operands[k], working);
    wide_operands[k] = &wide[k];
  }
  run_on(call, std::span(wide_operands).first(operands.size()));
  call.output() = cast(call.context(), call.output(), result);
}

Tensor& reuse_or_allocate(Call& call, DType dtype, const Shape& shape) {
  for (int k = 0; k < call.size(); ++k) {
    const Tensor& input = call[k];
    if (input.dtype() != dtype || !input.is_exclusive() || input.shape() != shape) continue;
    call.output() = call.take(k);
    if (call.output().is_exclusive()) return call.output();
  }
  return call.allocate(0, dtype, shape);
}

}  // namespace fuseline::ops

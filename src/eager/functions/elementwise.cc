#include "eager/convert.h"
#include "eager/function.h"
#include "eager/run_op.h"
#include "eager/trace/sizes.h"
#include "fuseline/bitwise.h"
#include "fuseline/math.h"
#include "fuseline/nn.h"

namespace fuseline {
namespace eager {
namespace {

constinit const SharedOp kAdd("AddV2"_op);
constinit const SharedOp kAddN("AddN"_op);
constinit const SharedOp kLogicalAnd("LogicalAnd"_op);
constinit const SharedOp kMaximum("Maximum"_op);
constinit const SharedOp kMinimum("Minimum"_op);
constinit const SharedOp kMul("Mul"_op);
constinit const SharedOp kNotEqual("NotEqual"_op);
constinit const SharedOp kRealDiv("RealDiv"_op);

Tensor apply_binary(const ops::OpInstance& op, const Value& x, const Value& y) {
  const DType dtype = common_dtype({&x, &y});
  return apply(op, to_operand(x, dtype), to_operand(y, dtype));
}

// TensorFlow's add alone leaves a literal of the wrong kind for the op to refuse.
Tensor add(const Value& x, const Value& y) {
  const DType dtype = common_dtype({&x, &y});
  return apply(kAdd, to_tensor_like(x, dtype), to_tensor_like(y, dtype));
}

Tensor multiply(const Value& x, const Value& y) {
  return apply_binary(common_dtype({&x, &y}) == DType::kBool ? kLogicalAnd : kMul, x, y);
}

Tensor divide(const Value& x, const Value& y) {
  const DType dtype = common_dtype({&x, &y});
  const Tensor dividend = to_tensor_like(x, dtype);
  const Tensor divisor = to_tensor_like(y, dtype);
  if (dividend.dtype() != divisor.dtype() || !is_numeric(dtype)) {
    fail(ErrorCode::kBadType, "`x` and `y` must be numbers of one dtype, found {} and {}",
         dividend.dtype(), divisor.dtype());
  }
  if (is_floating(dtype)) return apply(kRealDiv, dividend, divisor);
  const DType exact = size_of(dtype) <= 2 ? DType::kFloat32 : DType::kFloat64;
  return apply(kRealDiv, cast_tensor(dividend, exact), cast_tensor(divisor, exact));
}

Tensor logical_xor(const Value& x, const Value& y) {
  const DType dtype = common_dtype({&x, &y});
  FL_CHECK(dtype == DType::kBool, "expected bool, found {}", dtype);
  return apply_binary(kNotEqual, x, y);
}

Tensor leaky_relu(const Tensor& features, float alpha) {
  const bool whole = is_integer(features.dtype());
  return apply(instantiate("LeakyRelu"_op, {{"alpha", alpha}}),
               whole ? cast_tensor(features, DType::kFloat32) : features);
}

Tensor clip_by_value(const Tensor& t, const Value& least, const Value& most) {
  Tensor clipped = apply_binary(kMaximum, apply_binary(kMinimum, t, most), least);
  if (!require_same_shape(clipped, t, "the bounds must not broadcast the tensor")) {
    fail(ErrorCode::kBadValue, "the bounds would broadcast shape {} to {}", t.shape(),
         clipped.shape());
  }
  return clipped;
}

Tensor add_n(const Value::List& inputs) {
  if (inputs.empty()) fail(ErrorCode::kBadValue, "`inputs` must hold at least one tensor");
  const std::vector<Tensor> terms = to_tensors_of_own_dtypes(inputs);
  return terms.size() == 1 ? terms[0] : run_op<1>(kAddN, terms)[0];
}

template <FixedString kOp>
constinit const SharedOp kOpNamed(ops::OpId::of<kOp>());

template <FixedString kOp>
Value run_unary(const Arguments& call) {
  return apply(kOpNamed<kOp>, to_tensor(call[0]));
}

template <FixedString kOp>
Value run_binary(const Arguments& call) {
  return apply_binary(kOpNamed<kOp>, call[0], call[1]);
}

// Functions that are one op, with nothing to decide first.
template <FixedString kName, FixedString kOp, FixedString kParameters = "x name">
Value unary(const Value& x, std::string_view name) {
  return call<kName, kParameters, run_unary<kOp>, kUnary>(x, name);
}

template <FixedString kName, FixedString kOp>
Value binary(const Value& x, const Value& y, std::string_view name) {
  return call<kName, "x y name", run_binary<kOp>, kBinary>(x, y, name);
}

}  // namespace
}  // namespace eager

using eager::binary;
using eager::call;
using eager::unary;

Value cast(const Value& x, DType dtype, std::string_view name) {
  return call<"cast", "x dtype name", eager::cast_tensor, eager::kUnary>(x, dtype, name);
}

Value clip_by_value(const Value& t, const Value& clip_value_min, const Value& clip_value_max,
                    std::string_view name) {
  return call<"clip_by_value", "t clip_value_min clip_value_max name", eager::clip_by_value,
              eager::kUnary>(t, clip_value_min, clip_value_max, name);
}

namespace math {

Value abs(const Value& x, std::string_view name) { return unary<"math.abs", "Abs">(x, name); }
Value negative(const Value& x, std::string_view name) {
  return unary<"math.negative", "Neg">(x, name);
}
Value sign(const Value& x, std::string_view name) { return unary<"math.sign", "Sign">(x, name); }
Value square(const Value& x, std::string_view name) {
  return unary<"math.square", "Square">(x, name);
}
Value sqrt(const Value& x, std::string_view name) { return unary<"math.sqrt", "Sqrt">(x, name); }
Value rsqrt(const Value& x, std::string_view name) { return unary<"math.rsqrt", "Rsqrt">(x, name); }
Value reciprocal(const Value& x, std::string_view name) {
  return unary<"math.reciprocal", "Reciprocal">(x, name);
}
Value exp(const Value& x, std::string_view name) { return unary<"math.exp", "Exp">(x, name); }
Value log(const Value& x, std::string_view name) { return unary<"math.log", "Log">(x, name); }
Value log1p(const Value& x, std::string_view name) { return unary<"math.log1p", "Log1p">(x, name); }
Value erf(const Value& x, std::string_view name) { return unary<"math.erf", "Erf">(x, name); }
Value sin(const Value& x, std::string_view name) { return unary<"math.sin", "Sin">(x, name); }
Value cos(const Value& x, std::string_view name) { return unary<"math.cos", "Cos">(x, name); }
Value floor(const Value& x, std::string_view name) { return unary<"math.floor", "Floor">(x, name); }
Value ceil(const Value& x, std::string_view name) { return unary<"math.ceil", "Ceil">(x, name); }
Value round(const Value& x, std::string_view name) { return unary<"math.round", "Round">(x, name); }
Value sigmoid(const Value& x, std::string_view name) {
  return unary<"math.sigmoid", "Sigmoid">(x, name);
}
Value tanh(const Value& x, std::string_view name) { return unary<"math.tanh", "Tanh">(x, name); }
Value is_nan(const Value& x, std::string_view name) {
  return unary<"math.is_nan", "IsNan">(x, name);
}
Value is_finite(const Value& x, std::string_view name) {
  return unary<"math.is_finite", "IsFinite">(x, name);
}
Value logical_not(const Value& x, std::string_view name) {
  return unary<"math.logical_not", "LogicalNot">(x, name);
}
Value softplus(const Value& features, std::string_view name) {
  return unary<"math.softplus", "Softplus", "features name">(features, name);
}

Value add(const Value& x, const Value& y, std::string_view name) {
  return call<"math.add", "x y name", eager::add, eager::kBinary>(x, y, name);
}
Value subtract(const Value& x, const Value& y, std::string_view name) {
  return binary<"math.subtract", "Sub">(x, y, name);
}
Value multiply(const Value& x, const Value& y, std::string_view name) {
  return call<"math.multiply", "x y name", eager::multiply, eager::kBinary>(x, y, name);
}
Value divide(const Value& x, const Value& y, std::string_view name) {
  return call<"math.divide", "x y name", eager::divide, eager::kBinary>(x, y, name);
}
Value divide_no_nan(const Value& x, const Value& y, std::string_view name) {
  return binary<"math.divide_no_nan", "DivNoNan">(x, y, name);
}
Value floordiv(const Value& x, const Value& y, std::string_view name) {
  return binary<"math.floordiv", "FloorDiv">(x, y, name);
}
Value floormod(const Value& x, const Value& y, std::string_view name) {
  return binary<"math.floormod", "FloorMod">(x, y, name);
}
Value pow(const Value& x, const Value& y, std::string_view name) {
  return binary<"math.pow", "Pow">(x, y, name);
}
Value maximum(const Value& x, const Value& y, std::string_view name) {
  return binary<"math.maximum", "Maximum">(x, y, name);
}
Value minimum(const Value& x, const Value& y, std::string_view name) {
  return binary<"math.minimum", "Minimum">(x, y, name);
}
Value squared_difference(const Value& x, const Value& y, std::string_view name) {
  return binary<"math.squared_difference", "SquaredDifference">(x, y, name);
}
Value equal(const Value& x, const Value& y, std::string_view name) {
  return binary<"math.equal", "Equal">(x, y, name);
}
Value not_equal(const Value& x, const Value& y, std::string_view name) {
  return binary<"math.not_equal", "NotEqual">(x, y, name);
}
Value less(const Value& x, const Value& y, std::string_view name) {
  return binary<"math.less", "Less">(x, y, name);
}
Value less_equal(const Value& x, const Value& y, std::string_view name) {
  return binary<"math.less_equal", "LessEqual">(x, y, name);
}
Value greater(const Value& x, const Value& y, std::string_view name) {
  return binary<"math.greater", "Greater">(x, y, name);
}
Value greater_equal(const Value& x, const Value& y, std::string_view name) {
  return binary<"math.greater_equal", "GreaterEqual">(x, y, name);
}
Value logical_and(const Value& x, const Value& y, std::string_view name) {
  return binary<"math.logical_and", "LogicalAnd">(x, y, name);
}
Value logical_or(const Value& x, const Value& y, std::string_view name) {
  return binary<"math.logical_or", "LogicalOr">(x, y, name);
}
Value logical_xor(const Value& x, const Value& y, std::string_view name) {
  return call<"math.logical_xor", "x y name", eager::logical_xor, eager::kBinary>(x, y, name);
}

Value add_n(const Value& inputs, std::string_view name) {
  return call<"math.add_n", "inputs name", eager::add_n>(inputs, name);
}

}  // namespace math

namespace bitwise {

Value bitwise_and(const Value& x, const Value& y, std::string_view name) {
  return binary<"bitwise.bitwise_and", "BitwiseAnd">(x, y, name);
}
Value bitwise_or(const Value& x, const Value& y, std::string_view name) {
  return binary<"bitwise.bitwise_or", "BitwiseOr">(x, y, name);
}
Value bitwise_xor(const Value& x, const Value& y, std::string_view name) {
  return binary<"bitwise.bitwise_xor", "BitwiseXor">(x, y, name);
}
Value invert(const Value& x, std::string_view name) {
  return unary<"bitwise.invert", "Invert">(x, name);
}

}  // namespace bitwise

namespace nn {

Value relu(const Value& features, std::string_view name) {
  return unary<"nn.relu", "Relu", "features name">(features, name);
}
Value relu6(const Value& features, std::string_view name) {
  return unary<"nn.relu6", "Relu6", "features name">(features, name);
}
Value elu(const Value& features, std::string_view name) {
  return unary<"nn.elu", "Elu", "features name">(features, name);
}
Value selu(const Value& features, std::string_view name) {
  return unary<"nn.selu", "Selu", "features name">(features, name);
}
Value softsign(const Value& features, std::string_view name) {
  return unary<"nn.softsign", "Softsign", "features name">(features, name);
}
Value leaky_relu(const Value& features, double alpha, std::string_view name) {
  return call<"nn.leaky_relu", "features alpha name", eager::leaky_relu, eager::kUnary>(
      features, alpha, name);
}

}  // namespace nn
}  // namespace fuseline

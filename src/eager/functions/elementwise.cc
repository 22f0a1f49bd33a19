#include "eager/convert.h"
#include "eager/own_dtypes.h"
#include "eager/registry.h"
#include "eager/run_op.h"
#include "fuseline/bitwise.h"
#include "fuseline/math.h"
#include "fuseline/nn.h"

namespace fuseline {
namespace eager {
namespace {

// A function that is one op, with nothing to decide first.
struct OpFunction {
  constexpr OpFunction(std::string_view api_name, std::string_view op_name)
      : api(api_name), op(op_name) {}

  std::string_view api;
  SharedOp op;
};

constinit const OpFunction kUnaryFunctions[] = {
    {"math.abs", "Abs"},
    {"math.negative", "Neg"},
    {"math.sign", "Sign"},
    {"math.square", "Square"},
    {"math.sqrt", "Sqrt"},
    {"math.rsqrt", "Rsqrt"},
    {"math.reciprocal", "Reciprocal"},
    {"math.exp", "Exp"},
    {"math.log", "Log"},
    {"math.log1p", "Log1p"},
    {"math.erf", "Erf"},
    {"math.floor", "Floor"},
    {"math.ceil", "Ceil"},
    {"math.round", "Round"},
    {"math.sigmoid", "Sigmoid"},
    {"math.tanh", "Tanh"},
    {"math.is_nan", "IsNan"},
    {"math.is_finite", "IsFinite"},
    {"math.logical_not", "LogicalNot"},
    {"bitwise.invert", "Invert"},
};

constinit const OpFunction kActivations[] = {
    {"nn.relu", "Relu"},
    {"nn.relu6", "Relu6"},
    {"nn.elu", "Elu"},
    {"math.softplus", "Softplus"},
};

constinit const OpFunction kBinaryFunctions[] = {
    {"math.subtract", "Sub"},
    {"math.divide_no_nan", "DivNoNan"},
    {"math.floordiv", "FloorDiv"},
    {"math.floormod", "FloorMod"},
    {"math.pow", "Pow"},
    {"math.maximum", "Maximum"},
    {"math.minimum", "Minimum"},
    {"math.squared_difference", "SquaredDifference"},
    {"math.equal", "Equal"},
    {"math.not_equal", "NotEqual"},
    {"math.less", "Less"},
    {"math.less_equal", "LessEqual"},
    {"math.greater", "Greater"},
    {"math.greater_equal", "GreaterEqual"},
    {"math.logical_and", "LogicalAnd"},
    {"math.logical_or", "LogicalOr"},
    {"bitwise.bitwise_and", "BitwiseAnd"},
    {"bitwise.bitwise_or", "BitwiseOr"},
    {"bitwise.bitwise_xor", "BitwiseXor"},
};

constinit const SharedOp kAdd("AddV2");
constinit const SharedOp kAddN("AddN");
constinit const SharedOp kLogicalAnd("LogicalAnd");
constinit const SharedOp kMaximum("Maximum");
constinit const SharedOp kMinimum("Minimum");
constinit const SharedOp kMul("Mul");
constinit const SharedOp kNotEqual("NotEqual");
constinit const SharedOp kRealDiv("RealDiv");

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
  return apply(instantiate("LeakyRelu", {{"alpha", alpha}}),
               whole ? cast_tensor(features, DType::kFloat32) : features);
}

Tensor clip_by_value(const Tensor& t, const Value& least, const Value& most) {
  Tensor clipped = apply_binary(kMaximum, apply_binary(kMinimum, t, most), least);
  if (clipped.shape() != t.shape()) {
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

}  // namespace

void define_elementwise(Registry& registry) {
  constexpr Api::Traits kUnary{.kind = ApiInfo::Kind::kUnaryElementwise};
  constexpr Api::Traits kBinary{.kind = ApiInfo::Kind::kBinaryElementwise};
  const auto unary = [](const SharedOp& op) {
    return [&op](const Arguments& call) -> Value { return apply(op, to_tensor(call[0])); };
  };
  const auto binary = [](const SharedOp& op) {
    return [&op](const Arguments& call) -> Value { return apply_binary(op, call[0], call[1]); };
  };
  for (const auto& [api, op] : kUnaryFunctions) registry.define(api, "x name", unary(op), kUnary);
  for (const auto& [api, op] : kActivations)
    registry.define(api, "features name", unary(op), kUnary);
  for (const auto& [api, op] : kBinaryFunctions)
    registry.define(api, "x y name", binary(op), kBinary);
  registry.define("math.add", "x y name", add, kBinary);
  registry.define("math.multiply", "x y name", multiply, kBinary);
  registry.define("math.divide", "x y name", divide, kBinary);
  registry.define("math.logical_xor", "x y name", logical_xor, kBinary);
  registry.define("math.add_n", "inputs name", add_n);
  registry.define("nn.leaky_relu", "features alpha name", leaky_relu, kUnary);
  registry.define("cast", "x dtype name", cast_tensor, kUnary);
  registry.define("clip_by_value", "t clip_value_min clip_value_max name", clip_by_value, kUnary);
}

}  // namespace eager

using eager::call;
using eager::named;

Value cast(const Value& x, DType dtype, std::string_view name) {
  return call<"cast">(x, dtype, named(name));
}

Value clip_by_value(const Value& t, const Value& clip_value_min, const Value& clip_value_max,
                    std::string_view name) {
  return call<"clip_by_value">(t, clip_value_min, clip_value_max, named(name));
}

namespace math {

Value abs(const Value& x, std::string_view name) { return call<"math.abs">(x, named(name)); }
Value negative(const Value& x, std::string_view name) {
  return call<"math.negative">(x, named(name));
}
Value sign(const Value& x, std::string_view name) { return call<"math.sign">(x, named(name)); }
Value square(const Value& x, std::string_view name) { return call<"math.square">(x, named(name)); }
Value sqrt(const Value& x, std::string_view name) { return call<"math.sqrt">(x, named(name)); }
Value rsqrt(const Value& x, std::string_view name) { return call<"math.rsqrt">(x, named(name)); }
Value reciprocal(const Value& x, std::string_view name) {
  return call<"math.reciprocal">(x, named(name));
}
Value exp(const Value& x, std::string_view name) { return call<"math.exp">(x, named(name)); }
Value log(const Value& x, std::string_view name) { return call<"math.log">(x, named(name)); }
Value log1p(const Value& x, std::string_view name) { return call<"math.log1p">(x, named(name)); }
Value erf(const Value& x, std::string_view name) { return call<"math.erf">(x, named(name)); }
Value floor(const Value& x, std::string_view name) { return call<"math.floor">(x, named(name)); }
Value ceil(const Value& x, std::string_view name) { return call<"math.ceil">(x, named(name)); }
Value round(const Value& x, std::string_view name) { return call<"math.round">(x, named(name)); }
Value sigmoid(const Value& x, std::string_view name) {
  return call<"math.sigmoid">(x, named(name));
}
Value tanh(const Value& x, std::string_view name) { return call<"math.tanh">(x, named(name)); }
Value is_nan(const Value& x, std::string_view name) { return call<"math.is_nan">(x, named(name)); }
Value is_finite(const Value& x, std::string_view name) {
  return call<"math.is_finite">(x, named(name));
}
Value logical_not(const Value& x, std::string_view name) {
  return call<"math.logical_not">(x, named(name));
}
Value softplus(const Value& features, std::string_view name) {
  return call<"math.softplus">(features, named(name));
}

Value add(const Value& x, const Value& y, std::string_view name) {
  return call<"math.add">(x, y, named(name));
}
Value subtract(const Value& x, const Value& y, std::string_view name) {
  return call<"math.subtract">(x, y, named(name));
}
Value multiply(const Value& x, const Value& y, std::string_view name) {
  return call<"math.multiply">(x, y, named(name));
}
Value divide(const Value& x, const Value& y, std::string_view name) {
  return call<"math.divide">(x, y, named(name));
}
Value divide_no_nan(const Value& x, const Value& y, std::string_view name) {
  return call<"math.divide_no_nan">(x, y, named(name));
}
Value floordiv(const Value& x, const Value& y, std::string_view name) {
  return call<"math.floordiv">(x, y, named(name));
}
Value floormod(const Value& x, const Value& y, std::string_view name) {
  return call<"math.floormod">(x, y, named(name));
}
Value pow(const Value& x, const Value& y, std::string_view name) {
  return call<"math.pow">(x, y, named(name));
}
Value maximum(const Value& x, const Value& y, std::string_view name) {
  return call<"math.maximum">(x, y, named(name));
}
Value minimum(const Value& x, const Value& y, std::string_view name) {
  return call<"math.minimum">(x, y, named(name));
}
Value squared_difference(const Value& x, const Value& y, std::string_view name) {
  return call<"math.squared_difference">(x, y, named(name));
}
Value equal(const Value& x, const Value& y, std::string_view name) {
  return call<"math.equal">(x, y, named(name));
}
Value not_equal(const Value& x, const Value& y, std::string_view name) {
  return call<"math.not_equal">(x, y, named(name));
}
Value less(const Value& x, const Value& y, std::string_view name) {
  return call<"math.less">(x, y, named(name));
}
Value less_equal(const Value& x, const Value& y, std::string_view name) {
  return call<"math.less_equal">(x, y, named(name));
}
Value greater(const Value& x, const Value& y, std::string_view name) {
  return call<"math.greater">(x, y, named(name));
}
Value greater_equal(const Value& x, const Value& y, std::string_view name) {
  return call<"math.greater_equal">(x, y, named(name));
}
Value logical_and(const Value& x, const Value& y, std::string_view name) {
  return call<"math.logical_and">(x, y, named(name));
}
Value logical_or(const Value& x, const Value& y, std::string_view name) {
  return call<"math.logical_or">(x, y, named(name));
}
Value logical_xor(const Value& x, const Value& y, std::string_view name) {
  return call<"math.logical_xor">(x, y, named(name));
}

Value add_n(const Value& inputs, std::string_view name) {
  return call<"math.add_n">(inputs, named(name));
}

}  // namespace math

namespace bitwise {

Value bitwise_and(const Value& x, const Value& y, std::string_view name) {
  return call<"bitwise.bitwise_and">(x, y, named(name));
}
Value bitwise_or(const Value& x, const Value& y, std::string_view name) {
  return call<"bitwise.bitwise_or">(x, y, named(name));
}
Value bitwise_xor(const Value& x, const Value& y, std::string_view name) {
  return call<"bitwise.bitwise_xor">(x, y, named(name));
}
Value invert(const Value& x, std::string_view name) {
  return call<"bitwise.invert">(x, named(name));
}

}  // namespace bitwise

namespace nn {

Value relu(const Value& features, std::string_view name) {
  return call<"nn.relu">(features, named(name));
}
Value relu6(const Value& features, std::string_view name) {
  return call<"nn.relu6">(features, named(name));
}
Value elu(const Value& features, std::string_view name) {
  return call<"nn.elu">(features, named(name));
}
Value leaky_relu(const Value& features, double alpha, std::string_view name) {
  return call<"nn.leaky_relu">(features, alpha, named(name));
}

}  // namespace nn
}  // namespace fuseline

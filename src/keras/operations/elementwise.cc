// Arithmetic, comparisons, logic and activations.
#include <numbers>

#include "core/check.h"
#include "keras/layers/activation.h"
#include "keras/layers/promotion.h"
#include "keras/operations/operation.h"

namespace fuseline::keras {
namespace {

Value* truth_of(const Call& call, const Datum& operand) {
  return call.cast(call.value_of(operand), DType::kBool);
}

const Datum& second_parameter(const Call& call) {
  const Datum& operand = parameter(call, 1, {"y", "x", "x2", "other", "bias"});
  if (operand.is_none()) {
    fail(
        ErrorCode::kDataLoss,
        "Keras did not save its second operand. Write tf.equal and tf.not_equal for == and !=, and "
        "save the model again");
  }
  return operand;
}

std::vector<Value*> both_operands(const Call& call) {
  return promote(call, {first_parameter(call), second_parameter(call)});
}

template <FixedString kOp>
Outputs unary(const Call& call) {
  return {call.op(ir::OpId::of<kOp>(), {subject(call)})};
}

template <FixedString kOp>
Outputs float_unary(const Call& call) {
  return {call.op(ir::OpId::of<kOp>(), {float_subject(call)})};
}

template <FixedString kOp>
Outputs binary(const Call& call) {
  const std::vector<Value*> operands = both_operands(call);
  return {call.op(ir::OpId::of<kOp>(), {operands[0], operands[1]})};
}

template <FixedString kOp>
Outputs logical(const Call& call) {
  return {call.op(ir::OpId::of<kOp>(),
                  {truth_of(call, first_parameter(call)), truth_of(call, second_parameter(call))})};
}

Outputs logical_not(const Call& call) {
  return {call.op("LogicalNot"_op, {truth_of(call, first_parameter(call))})};
}

// Integers are divided as floats, which TensorFlow makes wide enough to hold them.
template <FixedString kOp>
Outputs true_division(const Call& call) {
  const std::vector<Value*> operands = both_operands(call);
  DType dtype = dtype_of(operands[0]);
  if (!is_floating(dtype)) {
    dtype = size_of(dtype) >= 4 && !is_keras_operation(call) ? DType::kFloat64 : DType::kFloat32;
  }
  return {
      call.op(ir::OpId::of<kOp>(), {call.cast(operands[0], dtype), call.cast(operands[1], dtype)})};
}

Outputs add_all(const Call& call) {
  const std::vector<Value*> terms = listed_subjects(call);
  return {call.op("AddN"_op, ir::Operands(terms.begin(), terms.end()))};
}

Outputs round_half_even(const Call& call) {
  expect_unset(call, "decimals");
  return unary<"Round">(call);
}

template <int kBase>
Outputs logarithm(const Call& call) {
  Value* natural = call.op("Log"_op, {float_subject(call)});
  return {call.mul(natural, kBase == 2 ? std::numbers::log2e : std::numbers::log10e)};
}

Outputs clip_by_value(const Call& call) {
  const std::vector<Value*> operands =
      promote(call, {first_parameter(call), option(call, {"clip_value_min", "x_min"}),
                     option(call, {"clip_value_max", "x_max"})});
  return {call.op("Maximum"_op, {call.op("Minimum"_op, {operands[0], operands[2]}), operands[1]})};
}

template <FixedString kOp>
Outputs where(const Call& call) {
  const Datum& condition = parameter(call, 0, {"condition"});
  const Datum& first = parameter(call, 1, {"x", "x1"});
  if (first.is_none() && !is_keras_operation(call))
    return {call.op("Where"_op, {call.value_of(condition)})};
  const std::vector<Value*> choices = promote(call, {first, parameter(call, 2, {"y", "x2"})});
  return {call.op(ir::OpId::of<kOp>(), {truth_of(call, condition), choices[0], choices[1]})};
}

// To its own dtype it gives back the very tensor, which keeps its mask.
Outputs convert(const Call& call) {
  const Datum& given = first_parameter(call);
  Value* x = call.value_of(given);
  Value* y = call.cast(x, dtype_option(call, "dtype", dtype_of(x)));
  return {{y, y == x && given.is_tensor() ? given.tensor().mask : nullptr}};
}

Outputs copy(const Call& call) { return {subject(call)}; }

template <FixedString kName>
Outputs activation_operation(const Call& call) {
  const Config& settings = is_keras_operation(call) ? call.config() : call.keywords();
  return {activate(call, kName.view(), settings, float_subject(call))};
}

}  // namespace

Family elementwise_operations() {
  return operation_family(
      "Elementwise operations",
      {{"tf.math.abs keras.ops.Abs keras.ops.Absolute", unary<"Abs">},
       {"tf.math.ceil keras.ops.Ceil", float_unary<"Ceil">},
       {"tf.math.floor keras.ops.Floor", float_unary<"Floor">},
       {"tf.math.round tf.math.rint keras.ops.Round", round_half_even},
       {"tf.math.negative keras.ops.Negative", unary<"Neg">},
       {"tf.math.sign keras.ops.Sign", unary<"Sign">},
       {"tf.math.square keras.ops.Square", unary<"Square">},
       {"tf.math.sqrt keras.ops.Sqrt", float_unary<"Sqrt">},
       {"tf.math.rsqrt keras.ops.Rsqrt", float_unary<"Rsqrt">},
       {"tf.math.reciprocal keras.ops.Reciprocal", float_unary<"Reciprocal">},
       {"tf.math.exp keras.ops.Exp", float_unary<"Exp">},
       {"tf.math.expm1 keras.ops.Expm1", float_unary<"Expm1">},
       {"tf.math.log keras.ops.Log", float_unary<"Log">},
       {"tf.math.log1p keras.ops.Log1p", float_unary<"Log1p">},
       {"keras.ops.Log2", logarithm<2>},
       {"keras.ops.Log10", logarithm<10>},
       {"tf.math.erf keras.ops.Erf", float_unary<"Erf">},
       {"tf.math.sin keras.ops.Sin", float_unary<"Sin">},
       {"tf.math.cos keras.ops.Cos", float_unary<"Cos">},
       {"tf.math.tan keras.ops.Tan", float_unary<"Tan">},
       {"tf.math.asin keras.ops.Arcsin", float_unary<"Asin">},
       {"tf.math.acos keras.ops.Arccos", float_unary<"Acos">},
       {"tf.math.atan keras.ops.Arctan", float_unary<"Atan">},
       {"tf.math.sinh keras.ops.Sinh", float_unary<"Sinh">},
       {"tf.math.cosh keras.ops.Cosh", float_unary<"Cosh">},
       {"tf.math.tanh keras.ops.Tanh", float_unary<"Tanh">},
       {"tf.math.is_nan keras.ops.Isnan", float_unary<"IsNan">},
       {"tf.math.is_inf keras.ops.Isinf", float_unary<"IsInf">},
       {"tf.math.is_finite keras.ops.Isfinite", float_unary<"IsFinite">},

       {"tf.__operators__.add tf.math.add tf.nn.bias_add keras.ops.Add", binary<"AddV2">},
       {"tf.math.add_n", add_all},
       {"tf.math.subtract keras.ops.Subtract", binary<"Sub">},
       {"tf.math.multiply keras.ops.Multiply", binary<"Mul">},
       {"tf.math.divide tf.math.truediv tf.realdiv keras.ops.Divide keras.ops.TrueDivide",
        true_division<"RealDiv">},
       {"tf.math.divide_no_nan keras.ops.DivideNoNan", true_division<"DivNoNan">},
       {"tf.math.floordiv tf.compat.v1.floor_div keras.ops.FloorDivide", binary<"FloorDiv">},
       {"tf.math.floormod keras.ops.Mod", binary<"FloorMod">},
       {"tf.math.pow keras.ops.Power", binary<"Pow">},
       {"tf.math.atan2 keras.ops.Arctan2", true_division<"Atan2">},
       {"tf.math.squared_difference", binary<"SquaredDifference">},
       {"tf.math.maximum keras.ops.Maximum", binary<"Maximum">},
       {"tf.math.minimum keras.ops.Minimum", binary<"Minimum">},
       {"tf.clip_by_value keras.ops.Clip", clip_by_value},

       {"tf.__operators__.eq tf.math.equal keras.ops.Equal", binary<"Equal">},
       {"tf.__operators__.ne tf.math.not_equal keras.ops.NotEqual", binary<"NotEqual">},
       {"tf.math.greater keras.ops.Greater", binary<"Greater">},
       {"tf.math.greater_equal keras.ops.GreaterEqual", binary<"GreaterEqual">},
       {"tf.math.less keras.ops.Less", binary<"Less">},
       {"tf.math.less_equal keras.ops.LessEqual", binary<"LessEqual">},
       {"tf.math.logical_and keras.ops.LogicalAnd", logical<"LogicalAnd">},
       {"tf.math.logical_or keras.ops.LogicalOr", logical<"LogicalOr">},
       {"tf.math.logical_xor keras.ops.LogicalXor", logical<"NotEqual">},
       {"tf.math.logical_not keras.ops.LogicalNot", logical_not},
       {"tf.where keras.ops.Where", where<"SelectV2">},
       {"tf.compat.v1.where", where<"Select">},
       {"tf.cast tf.convert_to_tensor keras.ops.Cast keras.ops.ConvertToTensor", convert},
       {"tf.identity tf.stop_gradient keras.ops.Copy keras.ops.StopGradient", copy},

       {"keras.ops.Celu", activation_operation<"celu">},
       {"tf.nn.elu keras.ops.Elu", activation_operation<"elu">},
       {"tf.nn.gelu keras.ops.Gelu", activation_operation<"gelu">},
       {"keras.ops.Glu", activation_operation<"glu">},
       {"keras.ops.HardShrink", activation_operation<"hard_shrink">},
       {"keras.ops.HardSigmoid", activation_operation<"hard_sigmoid">},
       {"keras.ops.HardSilu", activation_operation<"hard_silu">},
       {"keras.ops.HardTanh", activation_operation<"hard_tanh">},
       {"tf.nn.leaky_relu keras.ops.LeakyRelu", activation_operation<"leaky_relu">},
       {"tf.math.log_sigmoid keras.ops.LogSigmoid", activation_operation<"log_sigmoid">},
       {"keras.ops.Mish", activation_operation<"mish">},
       {"tf.nn.relu keras.ops.Relu keras.ops.ReLU", activation_operation<"relu">},
       {"tf.nn.relu6 keras.ops.Relu6", activation_operation<"relu6">},
       {"tf.nn.selu keras.ops.Selu", activation_operation<"selu">},
       {"tf.math.sigmoid keras.ops.Sigmoid", activation_operation<"sigmoid">},
       {"tf.nn.silu tf.nn.swish keras.ops.Silu", activation_operation<"silu">},
       {"keras.ops.SoftShrink", activation_operation<"soft_shrink">},
       {"tf.math.softplus keras.ops.Softplus", activation_operation<"softplus">},
       {"tf.nn.softsign tf.math.softsign keras.ops.Softsign", activation_operation<"softsign">},
       {"keras.ops.SparsePlus", activation_operation<"sparse_plus">},
       {"keras.ops.Squareplus", activation_operation<"squareplus">},
       {"keras.ops.TanhShrink", activation_operation<"tanh_shrink">}});
}

}  // namespace fuseline::keras

// Activations and normalisations that are several ops, in the forms that the passes know.

#include <numbers>

#include "eager/convert.h"
#include "eager/function.h"
#include "eager/run_op.h"
#include "fuseline/math.h"
#include "fuseline/nn.h"
#include "fuseline/operators.h"

namespace fuseline {
namespace eager {
namespace {

constinit const SharedOp kBiasAdd("BiasAdd"_op);

Value gelu(const Tensor& x, bool approximate) {
  if (!is_floating(x.dtype())) fail(ErrorCode::kBadValue, "expected floats, found {}", x.dtype());
  if (!approximate) return 0.5 * x * (1 + math::erf(x / std::numbers::sqrt2));
  constexpr double kScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return 0.5 * x * (1 + math::tanh(kScale * (x + 0.044715 * math::pow(x, 3))));
}

Value silu(const Tensor& x, const Value& beta) {
  const auto* number = beta.get_if<double>();
  return x * math::sigmoid(number != nullptr && *number == 1 ? Value(x) : beta * x);
}

Tensor bias_add(const Tensor& value, const Value& bias, const std::optional<std::string>& format) {
  const Tensor vector = to_operand(bias, value.dtype());
  if (format && format->starts_with("NC")) {
    return apply(instantiate("BiasAdd"_op, {{"data_format", "NCHW"}}), value, vector);
  }
  if (format && !(format->starts_with('N') && format->ends_with('C'))) {
    fail(ErrorCode::kBadValue, "`data_format` must be 'N...C' or 'NC...', found '{:.40}'", *format);
  }
  return apply(kBiasAdd, value, vector);
}

Value l2_normalize(const Tensor& x, const Value& axis, const Value& epsilon, const Value& dim) {
  if (!axis.is_none() && !dim.is_none())
    fail(ErrorCode::kBadValue, "give `axis` or `dim`, not both");
  const Value squares = math::reduce_sum(math::square(x), axis.is_none() ? dim : axis, true);
  return x * math::rsqrt(math::maximum(squares, epsilon));
}

}  // namespace
}  // namespace eager

using eager::call;

Value nn::gelu(const Value& features, bool approximate, std::string_view name) {
  return call<"nn.gelu", "features approximate name", eager::gelu, eager::kUnary>(
      features, approximate, name);
}

Value nn::silu(const Value& features, double beta) {
  return call<"nn.silu", "features beta", eager::silu, eager::kUnary>(features, beta);
}

Value nn::bias_add(const Value& value, const Value& bias, std::string_view name) {
  return call<"nn.bias_add", "value bias data_format name", eager::bias_add>(value, bias, Value(),
                                                                             name);
}

Value math::l2_normalize(const Value& x, const Value& axis, double epsilon, std::string_view name) {
  return call<"math.l2_normalize", "x axis epsilon name dim", eager::l2_normalize>(x, axis, epsilon,
                                                                                   name, Value());
}

}  // namespace fuseline

// The functions of keras.activations, spelled as the passes know them from exported models.
#include "keras/layers/activation.h"

#include <algorithm>
#include <numbers>

#include "core/check.h"
#include "keras/supplied.h"

namespace fuseline::keras {
namespace {

using Activation = Value* (*)(const Call& call, const Config& settings, Value* x);

template <FixedString kOp>
Value* one_op(const Call& call, const Config& /*settings*/, Value* x) {
  return call.op(ir::OpId::of<kOp>(), {x});
}

Value* above(const Call& call, Value* x, double bound) {
  return call.op("Greater"_op, {x, call.scalar_like(bound, x)});
}

Value* linear(const Call& /*call*/, const Config& /*settings*/, Value* x) { return x; }

Value* leaking(const Call& call, Value* x, double slope) {
  return call.op("LeakyRelu"_op, {x}, {{"alpha", static_cast<float>(slope)}});
}

Value* leaky_relu(const Call& call, const Config& settings, Value* x) {
  return leaking(call, x, settings.number("negative_slope", settings.number("alpha", 0.2)));
}

Value* relu(const Call& call, const Config& settings, Value* x) {
  const double slope = settings.number("negative_slope", 0);
  const double threshold = settings.number("threshold", 0);
  const bool is_capped = settings.has("max_value");
  if (slope != 0 && threshold == 0 && !is_capped) return leaking(call, x, slope);
  Value* y = threshold == 0 ? call.op("Relu"_op, {x})
                            : call.select(above(call, x, threshold), x, call.scalar_like(0, x));
  if (is_capped) y = call.clip(y, 0, settings.number("max_value"));
  if (slope == 0) return y;
  Value* shortfall = call.op("Relu"_op, {call.sub(call.scalar_like(threshold, x), x)});
  return call.sub(y, call.mul(shortfall, slope));
}

Value* elu(const Call& call, const Config& settings, Value* x) {
  const double alpha = settings.number("alpha", 1);
  Value* y = call.op("Elu"_op, {x});
  return alpha == 1 ? y : call.select(above(call, x, 0), y, call.mul(y, alpha));
}

Value* celu(const Call& call, const Config& settings, Value* x) {
  Value* alpha = call.scalar_like(settings.number("alpha", 1), x);
  Value* negative = call.op("Minimum"_op, {x, call.scalar_like(0, x)});
  return call.add(call.op("Relu"_op, {x}),
                  call.mul(call.op("Expm1"_op, {call.div(negative, alpha)}), alpha));
}

Value* gelu(const Call& call, const Config& settings, Value* x) {
  if (!call.release().at_least(2, 4)) {
    fail(ErrorCode::kUnimplemented,
         "this release of Keras had no activation 'gelu', so it is the author's own function, "
         "which may be the exact form or the approximate one");
  }
  Value* gate = nullptr;
  if (settings.flag("approximate")) {
    Value* cubic = call.add(x, call.mul(call.mul(call.op("Square"_op, {x}), x), 0.044715));
    gate = call.op("Tanh"_op, {call.mul(cubic, std::numbers::sqrt2 * std::numbers::inv_sqrtpi)});
  } else {
    gate = call.op("Erf"_op, {call.mul(x, 1 / std::numbers::sqrt2)});
  }
  return call.mul(call.mul(x, 0.5), call.add(gate, 1.0));
}

Value* silu(const Call& call, const Config& /*settings*/, Value* x) {
  return call.mul(x, call.op("Sigmoid"_op, {x}));
}

Value* mish(const Call& call, const Config& /*settings*/, Value* x) {
  return call.mul(x, call.op("Tanh"_op, {call.op("Softplus"_op, {x})}));
}

Value* ramp(const Call& call, Value* x, double slope) {
  return call.clip(call.add(call.mul(x, slope), 0.5), 0, 1);
}

Value* hard_sigmoid(const Call& call, const Config& /*settings*/, Value* x) {
  return ramp(call, x, call.release().at_least(3) ? 1.0 / 6 : 0.2);
}

Value* sparse_sigmoid(const Call& call, const Config& /*settings*/, Value* x) {
  return ramp(call, x, 0.5);
}

Value* hard_silu(const Call& call, const Config& /*settings*/, Value* x) {
  return call.mul(x, ramp(call, x, 1.0 / 6));
}

Value* hard_tanh(const Call& call, const Config& /*settings*/, Value* x) {
  return call.clip(x, -1, 1);
}

Value* log_sigmoid(const Call& call, const Config& /*settings*/, Value* x) {
  return call.op("Neg"_op, {call.op("Softplus"_op, {call.op("Neg"_op, {x})})});
}

Value* tanh_shrink(const Call& call, const Config& /*settings*/, Value* x) {
  return call.sub(x, call.op("Tanh"_op, {x}));
}

Value* soft_shrink(const Call& call, const Config& settings, Value* x) {
  const double threshold = settings.number("threshold", 0.5);
  return call.sub(x, call.clip(x, -threshold, threshold));
}

Value* hard_shrink(const Call& call, const Config& settings, Value* x) {
  Value* is_large = above(call, call.op("Abs"_op, {x}), settings.number("threshold", 0.5));
  return call.select(is_large, x, call.scalar_like(0, x));
}

Value* sparse_plus(const Call& call, const Config& /*settings*/, Value* x) {
  Value* parabola = call.op("Square"_op, {call.op("Relu"_op, {call.add(x, 1.0)})});
  return call.select(above(call, x, 1), x, call.mul(parabola, 0.25));
}

Value* squareplus(const Call& call, const Config& settings, Value* x) {
  Value* padded = call.add(call.op("Square"_op, {x}), settings.number("b", 4));
  return call.mul(call.add(x, call.op("Sqrt"_op, {padded})), 0.5);
}

Value* glu(const Call& call, const Config& settings, Value* x) {
  const std::vector<Value*> halves = call.split(x, 2, settings.integer("axis", -1));
  return call.mul(halves[0], call.op("Sigmoid"_op, {halves[1]}));
}

struct NamedActivation {
  std::string_view name;
  Activation apply;
};

// With the names of the functions in tf.nn that people give in their place.
constexpr NamedActivation kActivations[] = {
    {"celu", celu},
    {"elu", elu},
    {"exponential", one_op<"Exp">},
    {"gelu", gelu},
    {"glu", glu},
    {"hard_shrink", hard_shrink},
    {"hard_sigmoid", hard_sigmoid},
    {"hard_silu", hard_silu},
    {"hard_swish", hard_silu},
    {"hard_tanh", hard_tanh},
    {"leaky_relu", leaky_relu},
    {"linear", linear},
    {"log_sigmoid", log_sigmoid},
    {"log_softmax", one_op<"LogSoftmax">},
    {"log_softmax_v2", one_op<"LogSoftmax">},
    {"mish", mish},
    {"relu", relu},
    {"relu6", one_op<"Relu6">},
    {"selu", one_op<"Selu">},
    {"sigmoid", one_op<"Sigmoid">},
    {"silu", silu},
    {"soft_shrink", soft_shrink},
    {"softmax", one_op<"Softmax">},
    {"softmax_v2", one_op<"Softmax">},
    {"softplus", one_op<"Softplus">},
    {"softsign", one_op<"Softsign">},
    {"sparse_plus", sparse_plus},
    {"sparse_sigmoid", sparse_sigmoid},
    {"squareplus", squareplus},
    {"swish", silu},
    {"tanh", one_op<"Tanh">},
    {"tanh_shrink", tanh_shrink},
};

[[noreturn]] void refuse_activation(std::string_view activation) {
  fail(ErrorCode::kUnimplemented,
       "the activation {} is not one of Keras's own, and a model's code is never run. Export the "
       "model as a SavedModel from the program that defines it, or write the activation as a "
       "function in an Extension (docs/extending.md)",
       activation);
}

Value* apply_function(const Call& call, const Datum& function, Value* x) {
  for (const char* key : {"registered_name", "config"}) {
    if (!function[key].is_text()) continue;
    if (Value* y = apply_supplied_activation(call, function[key].text(), x)) return y;
  }
  const std::string module = function["module"].is_text() ? function["module"].text() : "builtins";
  const std::string package = module.substr(0, module.find('.'));
  const bool is_standard = package == "keras" || package == "tf_keras" || package == "tensorflow" ||
                           package == "builtins";
  if (!is_standard || !function["config"].is_text())
    refuse_activation(to_string(function["config"]));
  Config settings;
  // The default of keras.ops.gelu is not that of keras.activations.gelu.
  settings.set("approximate",
               Datum::of_bool(package == "keras" && module.find(".ops") != std::string::npos));
  return activate(call, function["config"].text(), settings, x);
}

// The activation layers that have no weights may stand where a function does.
Value* apply_layer(const Call& call, const Datum& layer, Value* x) {
  const std::string_view name = layer.class_name();
  if (!layer["config"].is_dict()) refuse_activation(to_string(layer));
  const Config settings(layer["config"]);
  if (name == "Activation") return activate(call, settings.get("activation"), x);
  if (name == "ReLU") return relu(call, settings, x);
  if (name == "LeakyReLU") return leaky_relu(call, settings, x);
  if (name == "ELU") return elu(call, settings, x);
  if (name == "Softmax" && settings.integers("axis") == Ints{-1}) return call.op("Softmax"_op, {x});
  refuse_activation(fmt::format("layer '{}'", name));
}

}  // namespace

Value* activate(const Call& call, std::string_view name, const Config& settings, Value* x) {
  if (Value* y = apply_supplied_activation(call, name, x)) return y;
  const auto* const found = std::ranges::find(kActivations, name, &NamedActivation::name);
  if (found == std::end(kActivations)) refuse_activation(fmt::format("'{}'", name));
  return found->apply(call, settings, x);
}

Value* activate(const Call& call, const Datum& activation, Value* x) {
  if (activation.is_none()) return x;
  if (activation.is_text()) return activate(call, activation.text(), Config(), x);
  return activation.class_name() == "function" ? apply_function(call, activation, x)
                                               : apply_layer(call, activation, x);
}

}  // namespace fuseline::keras

// Activations as layers.
#include "keras/layers/activation.h"
#include "keras/layers/axes.h"
#include "keras/layers/softmax.h"
#include "keras/table.h"

namespace fuseline::keras {
namespace {

Outputs activation_layer(const Call& call) {
  const auto [x, mask] = call.input();
  return {{activate(call, call.config().get("activation"), x), mask}};
}

template <FixedString kFunction>
Outputs function_layer(const Call& call) {
  const auto [x, mask] = call.float_input();
  return {{activate(call, kFunction.view(), call.config(), x), mask}};
}

Outputs thresholded_relu(const Call& call) {
  const auto [x, mask] = call.float_input();
  Config settings;
  settings.set("threshold", Datum::of_float(call.config().number("theta", 1)));
  return {{activate(call, "relu", settings, x), mask}};
}

WeightSpecs prelu_weights(const Config& /*config*/, const Release& /*release*/) {
  return {{"alpha"}};
}

Outputs prelu(const Call& call) {
  call.config().ignore({"shared_axes"});  // The weight's shape says which.
  const auto [x, mask] = call.float_input();
  Value* alpha = call.weight("alpha", Ints(axis_in(-1, rank_of(x)), -1));
  Value* shortfall = call.op("Relu"_op, {call.op("Neg"_op, {x})});
  Value* negative = call.mul(call.op("Neg"_op, {alpha}), shortfall);
  return {{call.add(call.op("Relu"_op, {x}), negative), mask}};
}

Outputs softmax_layer(const Call& call) {
  const auto [x, mask] = call.float_input();
  const Release& release = call.release();
  Ints axes = call.config().integers("axis");
  if (axes.empty()) axes = axis_range(release.at_least(3) ? 0 : rank_of(x) - 1, rank_of(x));
  // TensorFlow 2.4 began to read the mask, and fails on one of a lower rank. It writes the same
  // release number as 2.3.
  const bool reads_mask =
      mask != nullptr &&
      (release.at_least(2, 5) || (release.at_least(2, 4) && rank_of(mask) == rank_of(x)));
  return {
      {masked_softmax(call, x, axes, reads_mask ? mask : nullptr, softmax_hiding(release)), mask}};
}

}  // namespace

Family activation_layers() {
  return {"Activations",
          {{"Activation", activation_layer},
           {"ELU", function_layer<"elu">},
           {"LeakyReLU", function_layer<"leaky_relu">},
           {"PReLU", prelu, prelu_weights},
           {"ReLU", function_layer<"relu">},
           {"Softmax", softmax_layer},
           {"ThresholdedReLU", thresholded_relu}}};
}

}  // namespace fuseline::keras

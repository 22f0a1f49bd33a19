// Normalisation by stored statistics, and by those of each input.
#include <algorithm>

#include "core/check.h"
#include "keras/layers/axes.h"
#include "keras/table.h"

namespace fuseline::keras {
namespace {

Ints normalized_axes(const Config& config, const Value* x) {
  Ints axes = config.has("axis") ? config.integers("axis") : Ints{-1};
  for (std::int64_t& axis : axes) axis = axis_in(axis, rank_of(x));
  if (axes.empty()) config.refuse("axis");
  return axes;
}

// A weight with an element for each position along `axes`, shaped to broadcast over `x`.
Value* weight_along(const Call& call, std::string_view name, const Value* x, const Ints& axes) {
  const Tensor stored = call.find_weight(name);
  // BatchNormalization over several axes stores its weights with all the axes.
  const bool has_all_axes = stored.defined() && stored.rank() == rank_of(x) && axes.size() > 1;
  Ints stored_shape(has_all_axes ? rank_of(x) : axes.size(), 1);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    stored_shape[has_all_axes ? axes[i] : i] = size_or_unknown(x, axes[i]);
  }
  Value* weight = call.weight(name, stored_shape);
  if (has_all_axes) return weight;
  const std::int64_t first = std::ranges::min(axes);
  Ints shape(rank_of(x) - first, 1);
  for (int i = 0; i < std::ssize(axes); ++i) shape[axes[i] - first] = known_size(weight, i);
  return shape.size() == 1 ? weight : call.reshape(weight, shape);
}

Value* inverse_deviation(const Call& call, Value* variance, double default_epsilon = 1e-3) {
  return call.op("Rsqrt"_op,
                 {call.add(variance, call.config().number("epsilon", default_epsilon))});
}

Value* mean_over(const Call& call, Value* x, const Ints& axes) {
  return call.reduce("Mean"_op, x, axes, /*keep_dims=*/true);
}

Value* variance_over(const Call& call, Value* x, Value* mean, const Ints& axes) {
  return mean_over(call, call.op("SquaredDifference"_op, {x, mean}), axes);
}

Value* standardize(const Call& call, Value* x, const Ints& axes) {
  Value* mean = mean_over(call, x, axes);
  Value* factor = inverse_deviation(call, variance_over(call, x, mean, axes));
  return call.mul(call.sub(x, mean), factor);
}

WeightSpecs gamma_and_beta(const Config& config, const Release& /*release*/) {
  const bool is_rms = config.flag("rms_scaling");
  return {{"gamma", config.flag("scale", true) || is_rms},
          {"beta", config.flag("center", true) && !is_rms}};
}

Value* scale_and_center(const Call& call, Value* x, const Ints& axes) {
  if (call.config().flag("scale", true)) x = call.mul(x, weight_along(call, "gamma", x, axes));
  if (call.config().flag("center", true)) x = call.add(x, weight_along(call, "beta", x, axes));
  return x;
}

WeightSpecs batch_normalization_weights(const Config& config, const Release& release) {
  WeightSpecs weights = gamma_and_beta(config, release);
  for (const char* name : {"moving_mean", "moving_variance"})
    weights.push_back({name, true, false});
  for (const char* name : {"moving_stddev", "renorm_mean", "renorm_stddev"}) {
    weights.push_back({name, config.flag("renorm"), false});
  }
  return weights;
}

Outputs batch_normalization(const Call& call) {
  const Config& config = call.config();
  config.ignore(
      {"momentum", "synchronized", "renorm", "renorm_clipping", "renorm_momentum", "fused"});
  // Keras 1's other modes use the statistics of the batch.
  if (config.integer("mode", 0) != 0) config.refuse("mode");
  if (call.training() && (config.flag("trainable", true) || call.release().is_standalone())) {
    fail(ErrorCode::kUnimplemented,
         "it is called with training=True, so it would use each batch's statistics and change its "
         "own. Save the model without that argument");
  }
  const auto [x, mask] = call.float_input();
  const Ints axes = normalized_axes(config, x);
  const auto weight = [&](std::string_view name) { return weight_along(call, name, x, axes); };
  Value* factor = inverse_deviation(call, weight("moving_variance"));
  if (config.flag("scale", true)) factor = call.mul(factor, weight("gamma"));
  Value* shift = call.op("Neg"_op, {call.mul(weight("moving_mean"), factor)});
  if (config.flag("center", true)) shift = call.add(shift, weight("beta"));
  return {{call.add(call.mul(x, factor), shift), mask}};
}

Outputs layer_normalization(const Call& call) {
  const auto [x, mask] = call.float_input();
  const Ints axes = normalized_axes(call.config(), x);
  if (!call.config().flag("rms_scaling")) {
    return {{scale_and_center(call, standardize(call, x, axes), axes), mask}};
  }
  call.config().ignore({"scale", "center"});
  // Despite its name, it divides by the standard deviation.
  Value* factor = inverse_deviation(call, variance_over(call, x, mean_over(call, x, axes), axes));
  return {{call.mul(call.mul(x, factor), weight_along(call, "gamma", x, axes)), mask}};
}

Outputs group_normalization(const Call& call) {
  const Config& config = call.config();
  const auto [x, mask] = call.float_input();
  if (mask != nullptr && !call.release().at_least(3)) {
    fail(ErrorCode::kUnimplemented, "a masked input is supported only in files from Keras 3");
  }
  const std::int64_t given_axis = config.integer("axis", -1);
  if (given_axis == 0 || given_axis < -1) config.refuse("axis");
  const int axis = axis_in(given_axis, rank_of(x));
  const std::int64_t channels = known_size(x, axis);
  const std::int64_t groups = config.integer("groups") == -1 ? channels : config.size("groups");
  if (groups == 0 || channels % groups != 0) config.refuse("groups");

  std::vector<Value*> sizes = call.sizes(x);
  sizes[axis] = call.int_scalar(channels / groups);
  sizes.insert(sizes.begin() + axis, call.int_scalar(groups));
  Ints within_group = axis_range(1, rank_of(x) + 1);
  std::erase(within_group, axis);
  Value* y = standardize(call, call.reshape_to(x, sizes), within_group);
  return {{scale_and_center(call, call.reshape_to(y, call.sizes(x)), {axis}), mask}};
}

WeightSpecs rms_normalization_weights(const Config& /*config*/, const Release& /*release*/) {
  return {{"scale"}};
}

Outputs rms_normalization(const Call& call) {
  Value* x = call.float_input().value;
  const Ints axes = normalized_axes(call.config(), x);
  Value* factor = inverse_deviation(call, mean_over(call, call.op("Square"_op, {x}), axes), 1e-6);
  // Keras broadcasts the scale from the last axis, whichever axes it has.
  return {call.mul(call.mul(x, factor), call.weight("scale", Ints(axes.size(), -1)))};
}

Outputs unit_normalization(const Call& call) {
  const auto [x, mask] = call.float_input();
  const double least_norm = call.release().at_least(3, 6) ? 1e-12 : 1e-6;
  const Ints axes =
      call.config().has("axis") ? normalized_axes(call.config(), x) : axis_range(0, rank_of(x));
  return {{l2_normalize(call, x, axes, least_norm), mask}};
}

}  // namespace

Family normalization_layers() {
  return {"Normalization",
          {{"BatchNormalization", batch_normalization, batch_normalization_weights},
           {"GroupNormalization", group_normalization, gamma_and_beta},
           {"LayerNormalization", layer_normalization, gamma_and_beta},
           {"RMSNormalization", rms_normalization, rms_normalization_weights},
           {"UnitNormalization", unit_normalization}}};
}

}  // namespace fuseline::keras

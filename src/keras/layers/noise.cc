// Dropout, noise and image augmentation, which are off unless the model itself calls them with
// training=True, as for Monte Carlo dropout.
#include "core/check.h"
#include "keras/layers/axes.h"
#include "keras/table.h"

namespace fuseline::keras {
namespace {

Outputs switched_off(const Call& call) {
  call.config().ignore({"rate", "stddev", "noise_shape", "data_format", "l1", "l2"});
  return {call.input()};
}

Value* draw(const Call& call, ir::OpId distribution, const std::vector<Value*>& sizes) {
  return call.op(distribution, {call.stack(sizes)}, {{"dtype", call.dtype()}});
}

double dropout_rate(const Config& config) {
  const double rate = config.number("rate");
  if (!(rate >= 0 && rate < 1)) config.refuse("rate");
  return rate;
}

Outputs drop(const Call& call, const std::vector<Value*>& noise_sizes) {
  const auto [x, mask] = call.float_input();
  const double rate = dropout_rate(call.config());
  Value* is_kept = call.op(
      "GreaterEqual"_op, {draw(call, "RandomUniform"_op, noise_sizes), call.scalar_like(rate, x)});
  return {{call.select(is_kept, call.mul(x, 1 / (1 - rate)), call.scalar_like(0, x)), mask}};
}

Outputs dropout(const Call& call) {
  if (!call.training()) return switched_off(call);
  std::vector<Value*> sizes = call.sizes(call.input().value);
  if (const Datum& shape = call.config().get("noise_shape"); !shape.is_none()) {
    if (shape.items().size() != sizes.size()) call.config().refuse("noise_shape");
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      if (!shape.at(i).is_none()) sizes[i] = call.int_scalar(shape.at(i).integer());
    }
  }
  return drop(call, sizes);
}

template <int kRank>
Outputs spatial_dropout(const Call& call) {
  if (!call.training()) return switched_off(call);
  call.config().ignore({"noise_shape"});
  Value* x = call.input().value;
  const int first = SpatialLayout(call.config(), x, kRank).first_axis();
  std::vector<Value*> sizes = call.sizes(x);
  for (int i = 0; i < kRank; ++i) sizes[first + i] = call.int_scalar(1);
  return drop(call, sizes);
}

Outputs gaussian_noise(const Call& call) {
  if (!call.training()) return switched_off(call);
  const auto [x, mask] = call.float_input();
  Value* noise = draw(call, "RandomStandardNormal"_op, call.sizes(x));
  return {{call.add(x, call.mul(noise, call.config().number("stddev"))), mask}};
}

// For the layers whose training is not written here.
void expect_inference(const Call& call) {
  if (call.training()) {
    fail(ErrorCode::kUnimplemented,
         "it is called with training=True, which is supported only for Dropout, SpatialDropout and "
         "GaussianNoise. Export the model as a SavedModel");
  }
}

Outputs always_off(const Call& call) {
  expect_inference(call);
  return switched_off(call);
}

Outputs augmentation(const Call& call) {
  // Keras 3 writes their default, training=True, into every call, and `predict` overrides it.
  if (!call.release().at_least(3)) expect_inference(call);
  call.config().ignore({"mode", "factor", "height_factor", "width_factor", "fill_mode",
                        "fill_value", "interpolation", "value_range", "data_format"});
  return {call.float_input().value};
}

}  // namespace

Family noise_layers() {
  return {"Dropout and noise",
          {{"ActivityRegularization", switched_off},
           {"AlphaDropout", always_off},
           {"Dropout", dropout},
           {"GaussianDropout", always_off},
           {"GaussianNoise", gaussian_noise},
           {"RandomBrightness", augmentation},
           {"RandomContrast", augmentation},
           {"RandomFlip", augmentation},
           {"RandomRotation", augmentation},
           {"RandomTranslation", augmentation},
           {"RandomZoom", augmentation},
           {"SpatialDropout1D", spatial_dropout<1>},
           {"SpatialDropout2D", spatial_dropout<2>},
           {"SpatialDropout3D", spatial_dropout<3>}}};
}

}  // namespace fuseline::keras

// The op behind tf.image.resize with antialiasing, or with a Lanczos, Gaussian or Mitchell filter.

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "ops/deadline_checker.h"
#include "ops/image/resampling.h"
#include "ops/image/resize_op.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

struct SamplingFilter {
  std::string_view name;
  float radius;
  float (*weight)(float distance);
};

template <int kLobes>
float lanczos(float distance) {
  if (distance > kLobes) return 0;
  if (distance <= 1e-3F) return 1;
  const float angle = std::numbers::pi_v<float> * distance;
  return kLobes * std::sin(angle) * std::sin(angle / kLobes) / (angle * angle);
}

// Mitchell and Netravali's family of cubics, whose parameters B and C are given in sixths.
template <int kB, int kC>
float cubic(float distance) {
  constexpr double b = kB / 6.0;
  constexpr double c = kC / 6.0;
  const double x = distance;
  const double near = ((12 - 9 * b - 6 * c) * x + 12 * b + 6 * c - 18) * x * x + 6 - 2 * b;
  const double far =
      (((-b - 6 * c) * x + 6 * b + 30 * c) * x - 12 * b - 48 * c) * x + 8 * b + 24 * c;
  return x < 2 ? static_cast<float>((x < 1 ? near : far) / 6) : 0;
}

constexpr std::array<SamplingFilter, 8> kSamplingFilters{{
    {"lanczos1", 1, lanczos<1>},
    {"lanczos3", 3, lanczos<3>},
    {"lanczos5", 5, lanczos<5>},
    {"gaussian", 1.5, [](float x) { return x < 1.5F ? std::exp(-2 * x * x) : 0; }},
    {"box", 1, [](float x) { return x < 0.5F ? 1 : (x == 0.5F ? 0.5F : 0); }},
    {"triangle", 1, [](float x) { return std::max(1 - x, 0.0F); }},
    {"keyscubic", 2, cubic<0, 3>},
    {"mitchellcubic", 2, cubic<2, 2>},
}};

const SamplingFilter& filter_named(const std::string& name) {
  const auto* found = std::ranges::find_if(kSamplingFilters, [&](const SamplingFilter& filter) {
    return std::ranges::equal(filter.name, name, {}, {}, absl::ascii_tolower);
  });
  FL_CHECK(found != kSamplingFilters.end(), "there is no kernel_type called '{}'", name);
  return *found;
}

class ScaleAndTranslate final : public ResizeOp {
 public:
  explicit ScaleAndTranslate(AttrReader& attrs)
      : filter_(filter_named(attrs.get<std::string>("kernel_type", "lanczos3"))),
        antialiases_(attrs.get<bool>("antialias", true)) {}

 private:
  Tensor resize(const Call& call, const Tensor& images, const Shape& shape) const override {
    for (const int k : {2, 3}) {
      expect_dtype(call[k], DType::kFloat32, "scale and translation");
      expect_shape(call[k], {2}, "scale and translation");
    }
    Tensor result = images;
    for (const int axis : {1, 2}) {
      const float scale = call[2].data<float>()[axis - 1];
      const float translation = call[3].data<float>()[axis - 1];
      FL_CHECK(scale > 0 && std::isfinite(1 / scale) && std::isfinite(translation),
               "expected a positive scale and a finite translation, found {} and {}", scale,
               translation);
      result = weigh(call.context(), images.dim(axis), shape[axis], 1 / scale, translation)
                   .apply(call.context(), result, axis);
    }
    return result;
  }

  Resampling weigh(const Context& context, std::int64_t old_size, std::int64_t new_size, float step,
                   float translation) const {
    // Shrinking widens the filter, so that it also removes what the new pixels cannot show.
    const float width = antialiases_ ? std::max(step, 1.0F) : 1;
    const float reach = filter_.radius * width;
    const auto clamped = [&](double pixel) {
      return static_cast<std::int64_t>(std::clamp(pixel, 0.0, static_cast<double>(old_size - 1)));
    };
    Resampling resampling;
    DeadlineChecker deadline(context);
    for (std::int64_t pixel = 0; pixel < new_size; ++pixel) {
      const float centre = (static_cast<float>(pixel) + 0.5F) * step - step * translation;
      if (centre >= 0 && centre <= static_cast<float>(old_size)) {
        const std::int64_t last = clamped(std::floor(centre + reach - 0.5F));
        for (std::int64_t source = clamped(std::ceil(centre - reach - 0.5F)); source <= last;
             ++source) {
          deadline.step();
          const float distance = std::abs(static_cast<float>(source) + 0.5F - centre);
          resampling.add(source, filter_.weight(distance * (1 / width)));
        }
        resampling.normalize();
      }
      resampling.end_position();
    }
    return resampling;
  }

  const SamplingFilter& filter_;
  bool antialiases_;
};

const OpFamily kScaleAndTranslateFamily{
    "images",
    {define<ScaleAndTranslate>("ScaleAndTranslate"_op,
                               {.operands = {"images", "size", "scale", "translation"}})}};

}  // namespace
}  // namespace fuseline::ops

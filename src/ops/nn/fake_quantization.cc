// What quantisation-aware training leaves in a graph: floats, rounded to the levels of an integer.

#include <algorithm>
#include <cmath>

#include "ops/axis_map.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/supported_dtypes.h"

namespace fuseline::ops {
namespace {

// Evenly spaced levels, from about `low` to about `high`: they are shifted so that 0 is among them.
class QuantizedLevels {
 public:
  QuantizedLevels(float low, float high, float first_code, float last_code)
      : step_((high - low) / (last_code - first_code)),
        per_step_((last_code - first_code) / (high - low)) {
    const float zero_code = std::round(std::clamp(first_code - low / step_, first_code, last_code));
    low_ = (first_code - zero_code) * step_;
    high_ = (last_code - zero_code) * step_;
    steps_to_zero_ = std::floor(-low_ * per_step_ + 0.5F);
  }

  // One of TensorFlow's ops divides where the others multiply, which decides a tie differently.
  float nearest(float x, bool divides) const {
    const float above_low = std::max(std::min(x, high_), low_) - low_;
    const float steps = divides ? above_low / step_ : above_low * per_step_;
    return std::floor(steps - steps_to_zero_ + 0.5F) * step_;
  }

 private:
  float step_;
  float per_step_;
  float low_;
  float high_;
  float steps_to_zero_;
};

enum class QuantizedRange : std::uint8_t { kAttributes, kScalars, kPerChannel };

class FakeQuant final : public Op {
 public:
  FakeQuant(AttrReader& attrs, QuantizedRange range)
      : range_(range), first_code_(attrs.get<bool>("narrow_range", false) ? 1 : 0) {
    const auto bits = attrs.get<std::int64_t>("num_bits", 8);
    FL_CHECK(bits >= 2 && bits <= 16, "expected num_bits in [2, 16], found {}", bits);
    last_code_ = static_cast<float>((1 << bits) - 1);
    if (range != QuantizedRange::kAttributes) return;
    low_ = attrs.get<float>("min", -6);
    high_ = attrs.get<float>("max", 6);
    FL_CHECK(low_ < high_, "expected min below max, found {} and {}", low_, high_);
  }

  Types infer(const OperandTypes& in) const override {
    expect_supported(TypeList<float>{}, in[0].dtype);
    return only(in[0].layout());
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    if (range_ != QuantizedRange::kPerChannel) return map.keep_all(In(0), Out());
    map.keep_leading(In(0), Out(), in[0].rank() - 1);
  }

  void run(Call& call) const override {
    expect_dtype(call[0], DType::kFloat32, "inputs");
    std::span<const float> lows(&low_, 1);
    std::span<const float> highs(&high_, 1);
    if (range_ != QuantizedRange::kAttributes) {
      const bool has_channels = range_ == QuantizedRange::kPerChannel;
      expect_min_rank(call[0], has_channels ? 1 : 0, "inputs");
      for (const int k : {1, 2}) {
        expect_dtype(call[k], DType::kFloat32, "min and max");
        expect_shape(call[k], has_channels ? Shape{call[0].shape().back()} : Shape{},
                     "min and max");
      }
      lows = call[1].data<float>();
      highs = call[2].data<float>();
    }
    const auto x = call[0].data<float>();
    const auto y = call.allocate(0, DType::kFloat32, call[0].shape()).mutable_data<float>();
    for (std::size_t channel = 0; channel < lows.size(); ++channel) {
      const QuantizedLevels levels(lows[channel], highs[channel], first_code_, last_code_);
      const bool is_untrained = lows[channel] == 0 && highs[channel] == 0;
      for (std::size_t i = channel; i < x.size(); i += lows.size()) {
        y[i] = is_untrained ? 0 : levels.nearest(x[i], range_ == QuantizedRange::kScalars);
      }
    }
  }

 private:
  QuantizedRange range_;
  float first_code_;
  float last_code_;
  float low_ = 0;
  float high_ = 0;
};

constexpr OpTraits kWithRangeOperands{.operands = {"inputs", "min", "max"}};

const OpFamily kFakeQuantizationFamily{
    "neural networks",
    {
        define<FakeQuant, QuantizedRange::kAttributes>("FakeQuantWithMinMaxArgs"_op,
                                                       {.operands = {"inputs"}}),
        define<FakeQuant, QuantizedRange::kScalars>("FakeQuantWithMinMaxVars"_op,
                                                    kWithRangeOperands),
        define<FakeQuant, QuantizedRange::kPerChannel>("FakeQuantWithMinMaxVarsPerChannel"_op,
                                                       kWithRangeOperands),
    }};

}  // namespace
}  // namespace fuseline::ops

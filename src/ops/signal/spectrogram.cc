#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "kernels/elementwise.h"
#include "ops/axis_map.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/signal/transform_rows.h"
#include "ops/supported_dtypes.h"

namespace fuseline::ops {
namespace {

// The periodic form, whose copies add up to a constant when they overlap by half.
BudgetedVector<double> hann_window(std::int64_t size) {
  BudgetedVector<double> window(size);
  const double step = 2 * std::numbers::pi / static_cast<double>(size);
  for (std::int64_t i = 0; i < size; ++i) {
    window[i] = 0.5 - 0.5 * std::cos(step * static_cast<double>(i));
  }
  return window;
}

// From [samples, channels] to [channels, frames, bins]. Frames are padded to a power of two.
class AudioSpectrogram final : public Op {
 public:
  explicit AudioSpectrogram(AttrReader& attrs)
      : window_size_(attrs.get<std::int64_t>("window_size")),
        stride_(attrs.get<std::int64_t>("stride")),
        is_squared_(attrs.get<bool>("magnitude_squared", false)) {
    FL_CHECK(window_size_ >= 2 && window_size_ <= kMostFourierPoints,
             "expected a window_size in [2, {}], found {}", kMostFourierPoints, window_size_);
    FL_CHECK(stride_ > 0, "expected a positive stride, found {}", stride_);
  }

  Types infer(const OperandTypes& in) const override {
    expect_supported(TypeList<float>{}, in[0].dtype);
    const Dim samples = in[0].dim(0);
    const Dim frames = samples.is_known() ? frames_in(samples.value()) : Dim();
    return only(Type(DType::kFloat32, Dims{in[0].dim(1), frames, points() / 2 + 1}));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep(In(0), 1, Out(), 0);
  }

  void lower(const OperandTypes& /*in*/, WeightPacker& /*packer*/) override {
    plan_.lower(points());
    if (points() <= kMostPointsPlannedAtLoad) window_ = hann_window(window_size_);
  }

  void run(Call& call) const override {
    expect_rank(call[0], 2, "input");
    expect_dtype(call[0], DType::kFloat32, "input");
    const std::int64_t channels = call[0].dim(1);
    const std::int64_t frames = frames_in(call[0].dim(0));
    const std::int64_t bins = points() / 2 + 1;
    const auto out =
        call.allocate(0, DType::kFloat32, {channels, frames, bins}).mutable_data<float>();
    if (out.empty()) return;

    std::optional<RealFourierPlan> unplanned;
    const RealFourierPlan& plan = plan_.get(points(), unplanned);
    const BudgetedVector<double> own_window = hann_window(window_.empty() ? window_size_ : 0);
    const BudgetedVector<double>& window = window_.empty() ? own_window : window_;
    const float* const audio = call[0].data<float>().data();
    const auto start_of = [&](std::int64_t row) {
      return row % frames * stride_ * channels + row / frames;
    };
    const auto transform = [&](std::int64_t row, std::int64_t other, RowBuffers own) {
      const RowStarts starts{start_of(row), start_of(other)};
      RowPair* const samples = own.samples();
      for (std::int64_t i = 0; i < window_size_; ++i) {
        samples[i] = load_pair(audio + i * channels, starts) * window[i];
      }
      std::fill(samples + window_size_, samples + plan.points(), RowPair());
      plan.forward(samples, own.spectrum, own.scratch);
      for (std::int64_t k = 0; k < bins; ++k) {
        const ComplexPair z = own.spectrum[k];
        store_pair(z.real() * z.real() + z.imag() * z.imag(), &out[k], {row * bins, other * bins});
      }
    };
    transform_rows(call.context(), plan, channels * frames, transform);
    if (is_squared_) return;
    const kernels::Plane powers{.data = out.data()};
    kernels::float_kernel(kernels::FloatFunction::kSqrt)(&powers, {out.data(), 1, std::ssize(out)});
  }

 private:
  std::int64_t points() const {
    return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(window_size_)));
  }
  std::int64_t frames_in(std::int64_t samples) const {
    return samples < window_size_ ? 0 : 1 + (samples - window_size_) / stride_;
  }

  std::int64_t window_size_;
  std::int64_t stride_;
  bool is_squared_;
  PlanAhead<RealFourierPlan> plan_;
  BudgetedVector<double> window_;  // Empty unless it was made at load.
};

const OpFamily kSpectrogramFamily{
    "signal", {define<AudioSpectrogram>("AudioSpectrogram"_op, {.operands = {"input"}})}};

}  // namespace
}  // namespace fuseline::ops

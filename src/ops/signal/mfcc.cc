// The op behind tf.raw_ops.Mfcc. tf.signal.mfccs_from_log_mel_spectrograms is made of other ops.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/axis_map.h"
#include "ops/budgeted.h"
#include "ops/deadline_checker.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/supported_dtypes.h"

namespace fuseline::ops {
namespace {

double mel_of(double hertz) { return 1127 * std::log1p(hertz / 700); }

// Triangular filters, spaced evenly in mels, each of which ends where its neighbours peak. So a bin
// is shared between two of them, and those beyond the first and the last are thrown away.
class MelFilters {
 public:
  MelFilters(std::int64_t bands, double lowest, double highest, double hertz_per_bin)
      : first_bin_(static_cast<std::int64_t>(1.5 + lowest / hertz_per_bin)) {
    const auto last_bin = static_cast<std::int64_t>(highest / hertz_per_bin);
    const double start = mel_of(lowest);
    const double spacing = (mel_of(highest) - start) / static_cast<double>(bands + 1);
    const auto peak = [&](std::int64_t k) { return start + spacing * static_cast<double>(k); };
    std::int64_t below = 0;
    for (std::int64_t bin = first_bin_; bin <= last_bin; ++bin) {
      const double mel = mel_of(static_cast<double>(bin) * hertz_per_bin);
      while (below < bands && peak(below + 1) < mel) ++below;
      shares_.push_back({below, (peak(below + 1) - mel) / (peak(below + 1) - peak(below))});
    }
  }

  // `sums` has a place for each band, and a spare one at either end.
  void apply(const float* powers, std::span<double> sums) const {
    std::ranges::fill(sums, 0);
    for (std::int64_t i = 0; i < std::ssize(shares_); ++i) {
      const double magnitude = std::sqrt(static_cast<double>(powers[first_bin_ + i]));
      const double part = magnitude * shares_[i].weight;
      sums[shares_[i].below] += part;
      sums[shares_[i].below + 1] += magnitude - part;
    }
  }

 private:
  struct Share {
    std::int64_t below;
    double weight;  // The filter above gets the rest.
  };

  std::int64_t first_bin_;
  BudgetedVector<Share> shares_;
};

// From squared magnitudes, [channels, frames, bins], to [channels, frames, coefficients].
class Mfcc final : public Op {
 public:
  explicit Mfcc(AttrReader& attrs)
      : lowest_(attrs.get<float>("lower_frequency_limit", 20)),
        highest_(attrs.get<float>("upper_frequency_limit", 4000)),
        bands_(attrs.get<std::int64_t>("filterbank_channel_count", 40)),
        coefficients_(attrs.get<std::int64_t>("dct_coefficient_count", 13)) {
    FL_CHECK(lowest_ >= 0 && lowest_ < highest_ && std::isfinite(highest_),
             "expected frequency limits with 0 <= lower < upper, found {} and {}", lowest_,
             highest_);
    FL_CHECK(
        coefficients_ >= 1 && coefficients_ <= bands_ && bands_ <= kMostBands,
        "expected 1 <= dct_coefficient_count <= filterbank_channel_count <= {}, found {} and {}",
        kMostBands, coefficients_, bands_);
  }

  Types infer(const OperandTypes& in) const override {
    expect_supported(TypeList<float>{}, in[0].dtype);
    return only(Type(DType::kFloat32, Dims{in[0].dim(0), in[0].dim(1), coefficients_}));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_leading(In(0), Out(), 2);
  }

  void lower(const OperandTypes& /*in*/, WeightPacker& /*packer*/) override {
    cosines_ = make_cosines();
  }

  void run(Call& call) const override {
    const Tensor& powers = call[0];
    expect_rank(powers, 3, "spectrogram");
    expect_dtype(powers, DType::kFloat32, "spectrogram");
    const std::int64_t rate = scalar_int(call[1], "sample_rate");
    const std::int64_t bins = powers.dim(2);
    FL_CHECK(rate > 0, "expected a positive sample_rate, found {}", rate);
    FL_CHECK(bins >= 2, "expected a spectrogram with 2 bins or more, found {}", bins);
    const Shape shape{powers.dim(0), powers.dim(1), coefficients_};
    const auto out =
        (call.output() = call.context().zeros(DType::kFloat32, shape)).mutable_data<float>();
    const double hertz_per_bin = 0.5 * static_cast<double>(rate) / static_cast<double>(bins - 1);
    // TensorFlow gives zeros where the filters reach past the spectrogram.
    if (out.empty() || highest_ / hertz_per_bin >= static_cast<double>(bins)) return;

    const MelFilters filters(bands_, lowest_, highest_, hertz_per_bin);
    const BudgetedVector<double> own_cosines =
        cosines_.empty() ? make_cosines() : BudgetedVector<double>();
    const double* const cosines = cosines_.empty() ? own_cosines.data() : cosines_.data();
    BudgetedVector<double> sums(bands_ + 2);
    BudgetedVector<double> cepstrum(coefficients_);
    DeadlineChecker deadline(call.context());
    for (std::int64_t frame = 0; frame < powers.size() / bins; ++frame) {
      deadline.step(bins + bands_ * coefficients_);
      filters.apply(powers.data<float>().data() + frame * bins, sums);
      std::ranges::fill(cepstrum, 0);
      for (std::int64_t band = 0; band < bands_; ++band) {
        const double level = std::log(std::max(sums[band + 1], kLeastSum));
        const double* const row = cosines + band * coefficients_;
        for (std::int64_t k = 0; k < coefficients_; ++k) cepstrum[k] += row[k] * level;
      }
      std::ranges::copy(cepstrum, out.begin() + frame * coefficients_);
    }
  }

 private:
  static constexpr std::int64_t kMostBands = 1024;
  static constexpr double kLeastSum = 1e-12;

  // The DCT-II as a matrix, [bands, coefficients].
  BudgetedVector<double> make_cosines() const {
    const auto bands = static_cast<double>(bands_);
    BudgetedVector<double> matrix(bands_ * coefficients_);
    for (std::int64_t band = 0; band < bands_; ++band) {
      const double step = std::numbers::pi * (static_cast<double>(band) + 0.5) / bands;
      for (std::int64_t k = 0; k < coefficients_; ++k) {
        matrix[band * coefficients_ + k] =
            std::sqrt(2 / bands) * std::cos(step * static_cast<double>(k));
      }
    }
    return matrix;
  }

  double lowest_;
  double highest_;
  std::int64_t bands_;
  std::int64_t coefficients_;
  BudgetedVector<double> cosines_;  // Empty unless they were made at load.
};

const OpFamily kMfccFamily{"signal",
                           {define<Mfcc>("Mfcc"_op, {.operands = {"spectrogram", "sample_rate"}})}};

}  // namespace
}  // namespace fuseline::ops

#include "kernels/narrow_rows.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <vector>

#include "kernels/matrix.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/narrow_rows.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, 8>;
using Integers = hn::RebindToSigned<Floats>;
constexpr std::int64_t kLanes = hn::MaxLanes(Floats());

// Neighbouring steps round a row quite differently. For 64 normal numbers, the best of four has 5%
// less error than the first.
constexpr int kStepsTried = 4;

// Rounds one row after another, each padded to whole vectors.
class RowRounder {
 public:
  explicit RowRounder(std::int64_t width)
      : width_(width), row_(round_up(width, kLanes)), codes_(row_.size()) {}

  RowScale round(const float* row, std::int8_t* codes) {
    std::copy_n(row, width_, row_.begin());
    RowScale scale = covering_scale();
    const auto offset = static_cast<float>(scale.offset);
    if (static_cast<float>(scale.step) < std::numeric_limits<float>::min()) {
      std::fill_n(codes, width_, 0);
      return {scale.offset, BFloat16()};
    }
    pad_with(offset);  // Which has no error.
    std::int32_t least_error = std::numeric_limits<std::int32_t>::max();
    BFloat16 step = scale.step;
    for (int tried = 0; tried < kStepsTried; ++tried, ++step.bits) {
      const std::int32_t error = error_with(offset, static_cast<float>(step));
      if (error >= least_error) continue;
      least_error = error;
      scale.step = step;
    }
    const hn::Rebind<std::int8_t, Floats> bytes;
    const float inverse = 1 / static_cast<float>(scale.step);
    for (std::size_t i = 0; i < row_.size(); i += kLanes) {
      hn::StoreU(hn::DemoteTo(bytes, nearest_code(in_steps(i, offset, inverse))), bytes,
                 &codes_[i]);
    }
    std::copy_n(codes_.begin(), width_, codes);
    return scale;
  }

 private:
  void pad_with(float value) { std::fill(row_.begin() + width_, row_.end(), value); }

  // Puts the codes -128 and 127 at the row's ends. The step is rounded down.
  RowScale covering_scale() {
    const Floats d;
    pad_with(row_[0]);
    auto lows = hn::LoadU(d, row_.data());
    auto highs = lows;
    for (std::size_t i = kLanes; i < row_.size(); i += kLanes) {
      lows = hn::Min(lows, hn::LoadU(d, &row_[i]));
      highs = hn::Max(highs, hn::LoadU(d, &row_[i]));
    }
    const float low = hn::GetLane(hn::MinOfLanes(d, lows));
    const float high = hn::GetLane(hn::MaxOfLanes(d, highs));
    // These products are exact, so it does not matter whether they are fused with the sum.
    const BFloat16 offset(static_cast<float>((127.0 * low + 128.0 * high) / 255));
    const auto middle = static_cast<float>(offset);
    const float step = std::max({(high - middle) / 127, (middle - low) / 128, 0.0F});
    return {offset, std::bit_cast<BFloat16>(
                        static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(step) >> 16U))};
  }

  HWY_INLINE hn::Vec<Floats> in_steps(std::size_t i, float offset, float inverse) const {
    const Floats d;
    return hn::Mul(hn::Sub(hn::LoadU(d, &row_[i]), hn::Set(d, offset)), hn::Set(d, inverse));
  }

  static HWY_INLINE hn::Vec<Integers> nearest_code(hn::Vec<Floats> steps) {
    const Integers d;
    return hn::Min(hn::Max(hn::NearestInt(steps), hn::Set(d, -128)), hn::Set(d, 127));
  }

  // Summed as integers, so that the order, and so the target, does not matter.
  std::int32_t error_with(float offset, float step) const {
    const Floats d;
    const float inverse = 1 / step;
    auto sums = hn::Zero(Integers());
    for (std::size_t i = 0; i < row_.size(); i += kLanes) {
      const auto steps = in_steps(i, offset, inverse);
      const auto miss = hn::Sub(steps, hn::ConvertTo(d, nearest_code(steps)));
      sums = hn::Add(sums, hn::NearestInt(hn::Mul(hn::Mul(miss, miss), hn::Set(d, 1024.0F))));
    }
    return hn::GetLane(hn::SumOfLanes(Integers(), sums));
  }

  std::int64_t width_;
  std::vector<float> row_;
  std::vector<std::int8_t> codes_;
};

}  // namespace

void round_rows(const float* rows, std::int64_t count, std::int64_t width, std::int8_t* codes,
                RowScale* scales) {
  RowRounder rounder(width);
  for (std::int64_t row = 0; row < count; ++row)
    scales[row] = rounder.round(rows + row * width, codes + row * width);
}

}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fuseline::kernels {

HWY_EXPORT(round_rows);

void round_to_bytes(std::span<const float> rows, std::int64_t width, std::int8_t* codes,
                    RowScale* scales) {
  HWY_DYNAMIC_DISPATCH(round_rows)(rows.data(), std::ssize(rows) / width, width, codes, scales);
}

BagColumn NarrowRows::column() const {
  return {.table = reinterpret_cast<std::uintptr_t>(codes),
          .row_bytes = width * static_cast<std::int64_t>(size_of(dtype)),
          .table_rows = rows,
          .width = width,
          .scales = reinterpret_cast<std::uintptr_t>(scales),
          .table_dtype = dtype,
          .scales_divide = divides};
}

void NarrowRows::widen(std::span<const std::int64_t> ids, float* out) const {
  BagColumn copies = column();
  copies.ids = ids.data();
  copies.out = out;
  copies.out_stride = width;
  pool_bags({&copies, 1}, 0, std::ssize(ids));
}

}  // namespace fuseline::kernels
#endif

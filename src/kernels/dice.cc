#include "kernels/dice.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/dice.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include "kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {
namespace {

using Tag = hn::ScalableTag<float>;
constexpr std::int64_t kLanes = hn::MaxLanes(Tag());

// One vector of columns down all rows, so that their numbers stay in registers.
template <bool kIsWhole>
HWY_INLINE void dice_columns(const Dice& dice, std::int64_t column, std::int64_t rows,
                             const float* x, float* y) {
  const Tag d;
  const std::int64_t stride = dice.columns;
  const std::int64_t lanes = std::min(kLanes, stride - column);
  const auto scale = load_first(d, dice.scale + column, lanes);
  const auto shift = load_first(d, dice.shift + column, lanes);
  const auto alpha = load_first(d, dice.alpha + column, lanes);
  for (std::int64_t at = column; at < rows * stride; at += stride) {
    const auto value = kIsWhole ? hn::LoadU(d, x + at) : load_first(d, x + at, lanes);
    const auto p = sigmoid(d, hn::MulAdd(value, scale, shift));
    const auto result = hn::MulAdd(hn::NegMulAdd(alpha, p, alpha), value, hn::Mul(p, value));
    if constexpr (kIsWhole) {
      hn::StoreU(result, d, y + at);
    } else {
      store_first(result, d, y + at, lanes);
    }
  }
}

void apply_dice_impl(const Dice& dice, std::int64_t rows, const float* x, float* y) {
  // Few enough for the lines that a vector of columns leaves half read to stay in the L1 cache.
  constexpr std::int64_t kBlockRows = 32;
  for (std::int64_t row = 0; row < rows; row += kBlockRows) {
    const std::int64_t count = std::min(kBlockRows, rows - row);
    const std::int64_t start = row * dice.columns;
    std::int64_t column = 0;
    for (; column + kLanes <= dice.columns; column += kLanes) {
      dice_columns<true>(dice, column, count, x + start, y + start);
    }
    if (column < dice.columns) dice_columns<false>(dice, column, count, x + start, y + start);
  }
}

}  // namespace
}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fuseline::kernels {

HWY_EXPORT(apply_dice_impl);

void apply_dice(const Dice& dice, std::int64_t rows, const float* x, float* y) {
  HWY_DYNAMIC_DISPATCH(apply_dice_impl)(dice, rows, x, y);
}

}  // namespace fuseline::kernels
#endif

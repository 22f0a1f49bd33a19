#include "kernels/ranking.h"

#include <algorithm>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ranking.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include "kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;
using Integers = hn::RebindToSigned<Floats>;
constexpr std::int64_t kLanes = hn::MaxLanes(Floats());

HWY_INLINE std::int32_t* list_above(const float* scores, std::int64_t first, std::int64_t count,
                                    const float* bars, std::int32_t* places) {
  const Floats d;
  for (std::int64_t i = 0; i < count; i += kLanes) {
    const std::int64_t lanes = std::min(kLanes, count - i);
    const auto score = load_first(d, scores + first + i, lanes);
    const auto passes = hn::And(hn::FirstN(d, lanes), hn::Ge(score, hn::LoadU(d, bars + i)));
    std::uint8_t bytes[8] = {};
    hn::StoreMaskBits(d, passes, bytes);
    static_assert(kLanes <= 16);
    for (std::uint32_t bits = bytes[0] | (std::uint32_t{bytes[1]} << 8U); bits != 0;
         bits &= bits - 1) {
      *places++ = static_cast<std::int32_t>(first + i + hwy::Num0BitsBelowLS1Bit_Nonzero32(bits));
    }
  }
  return places;
}

std::int64_t find_above_impl(const float* scores, std::int64_t count, const float* bars,
                             std::int64_t period, std::int32_t* places) {
  const Floats d;
  std::int32_t* next = places;
  const float* bar = bars;
  std::int64_t i = 0;
  for (; i + kBarsAtOnce <= count; i += kBarsAtOnce) {
    auto passes = hn::Ge(hn::LoadU(d, scores + i), hn::LoadU(d, bar));
    for (std::int64_t lane = kLanes; lane < kBarsAtOnce; lane += kLanes) {
      passes = hn::Or(passes, hn::Ge(hn::LoadU(d, scores + i + lane), hn::LoadU(d, bar + lane)));
    }
    if (HWY_UNLIKELY(!hn::AllFalse(d, passes)))
      next = list_above(scores, i, kBarsAtOnce, bar, next);
    bar += kBarsAtOnce;
    if (bar == bars + period) bar = bars;
  }
  return list_above(scores, i, count - i, bar, next) - places;
}

// For each lane, the largest value so far and where it first stood.
struct Leaders {
  hn::Vec<Floats> value;
  hn::Vec<Integers> place;

  static HWY_INLINE Leaders none() {
    return {hn::Set(Floats(), std::numeric_limits<float>::lowest()), hn::Zero(Integers())};
  }

  HWY_INLINE void challenge(hn::Vec<Floats> values, std::int64_t at) {
    const auto wins = hn::Gt(values, value);
    value = hn::IfThenElse(wins, values, value);
    place = hn::IfThenElse(hn::RebindMask(Integers(), wins),
                           hn::Set(Integers(), static_cast<std::int32_t>(at)), place);
  }
};

// Each lane takes a column.
void locate_in_columns(float sign, const float* x, std::int64_t rows, std::int64_t columns,
                       std::int64_t* out) {
  const Floats d;
  for (std::int64_t column = 0; column < columns; column += kLanes) {
    const std::int64_t lanes = std::min(kLanes, columns - column);
    Leaders leaders = Leaders::none();
    for (std::int64_t row = 0; row < rows; ++row) {
      leaders.challenge(hn::Mul(load_first(d, x + row * columns + column, lanes), hn::Set(d, sign)),
                        row);
    }
    std::int32_t places[kLanes];
    hn::StoreU(leaders.place, Integers(), places);
    std::copy_n(places, lanes, out + column);
  }
}

std::int64_t locate_in_vector(float sign, const float* x, std::int64_t count) {
  const Floats d;
  float best = std::numeric_limits<float>::lowest();
  std::int64_t found = 0;
  const std::int64_t whole = count < 2 * kLanes ? 0 : count / kLanes * kLanes;
  if (whole > 0) {
    Leaders leaders = Leaders::none();
    for (std::int64_t i = 0; i < whole; i += kLanes) {
      leaders.challenge(hn::Mul(hn::LoadU(d, x + i), hn::Set(d, sign)), i);
    }
    const auto largest = hn::MaxOfLanes(d, leaders.value);
    best = hn::GetLane(largest);
    const Integers di;
    const auto places = hn::IfThenElse(hn::RebindMask(di, hn::Eq(leaders.value, largest)),
                                       hn::Add(leaders.place, hn::Iota(di, 0)),
                                       hn::Set(di, std::numeric_limits<std::int32_t>::max()));
    found = hn::GetLane(hn::MinOfLanes(di, places));
  }
  for (std::int64_t i = whole; i < count; ++i) {
    found = sign * x[i] > best ? i : found;
    best = std::max(best, sign * x[i]);
  }
  return found;
}

void locate_extremes_impl(Extreme extreme, const float* x, std::int64_t matrices, std::int64_t rows,
                          std::int64_t columns, std::int64_t* out) {
  const float sign = extreme == Extreme::kLargest ? 1 : -1;
  for (std::int64_t m = 0; m < matrices; ++m, x += rows * columns, out += columns) {
    if (columns == 1) {
      *out = locate_in_vector(sign, x, rows);
    } else {
      locate_in_columns(sign, x, rows, columns, out);
    }
  }
}

}  // namespace
}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fuseline::kernels {

HWY_EXPORT(find_above_impl);
HWY_EXPORT(locate_extremes_impl);

std::int64_t find_above(const float* scores, std::int64_t count, const float* bars,
                        std::int64_t period, std::int32_t* places) {
  return HWY_DYNAMIC_DISPATCH(find_above_impl)(scores, count, bars, period, places);
}

void locate_extremes(Extreme extreme, const float* x, std::int64_t matrices, std::int64_t rows,
                     std::int64_t columns, std::int64_t* out) {
  HWY_DYNAMIC_DISPATCH(locate_extremes_impl)(extreme, x, matrices, rows, columns, out);
}

}  // namespace fuseline::kernels
#endif

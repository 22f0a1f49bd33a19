#include "kernels/abs_max.h"

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/abs_max.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include "kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {
namespace {

using Tag = hn::ScalableTag<float>;
using IntTag = hn::RebindToSigned<Tag>;
constexpr std::int64_t kLanes = hn::MaxLanes(Tag());

// Magnitudes are ordered as their bits are, with NaN above all.
HWY_INLINE float largest_magnitude(const float* x, std::int64_t count) {
  const Tag d;
  const IntTag bits;
  auto top = hn::Zero(bits);
  std::int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes)
    top = hn::Max(top, hn::BitCast(bits, hn::Abs(hn::LoadU(d, x + at))));
  if (at < count) top = hn::Max(top, hn::BitCast(bits, hn::Abs(load_first(d, x + at, count - at))));
  return std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(bits, top)));
}

HWY_INLINE void store_codes(hn::Vec<Tag> scaled, hn::Vec<Tag> low, hn::Vec<Tag> high,
                            std::int8_t* to) {
  const hn::Rebind<std::int8_t, Tag> bytes;
  const auto number = hn::IfThenZeroElse(hn::IsNaN(scaled), scaled);
  const auto code = hn::Round(hn::Max(hn::Min(number, high), low));
  hn::StoreU(hn::DemoteTo(bytes, hn::ConvertTo(IntTag(), code)), bytes, to);
}

void quantize_rows_impl(const AbsMax& rule, ConstRows x, std::int64_t rows, std::int64_t depth,
                        Rows<std::int8_t> codes, float* scales) {
  const Tag d;
  const auto low = hn::Set(d, rule.low);
  const auto high = hn::Set(d, rule.high);
  for (std::int64_t row = 0; row < rows; ++row)
    scales[row] = rule.limit / (largest_magnitude(x[row], depth) + rule.epsilon);
  for (std::int64_t row = 0; row < rows; ++row) {
    const auto scale = hn::Set(d, scales[row]);
    const float* from = x[row];
    std::int8_t* to = codes[row];
    std::int64_t at = 0;
    for (; at + kLanes <= depth; at += kLanes)
      store_codes(hn::Mul(hn::LoadU(d, from + at), scale), low, high, to + at);
    if (at == depth) continue;
    std::int8_t last[kLanes];
    store_codes(hn::Mul(load_first(d, from + at, depth - at), scale), low, high, last);
    std::copy_n(last, depth - at, to + at);
  }
}

void dequantize_sums_impl(Rows<const std::int32_t> sums, std::int64_t rows, std::int64_t columns,
                          const float* row_scales, const float* column_scales, MutableRows y) {
  const Tag d;
  for (std::int64_t row = 0; row < rows; ++row) {
    const float scale = row_scales[row];
    const std::int32_t* from = sums[row];
    float* to = y[row];
    std::int64_t at = 0;
    for (; at + kLanes <= columns; at += kLanes) {
      const auto divisor = hn::Mul(hn::Set(d, scale), hn::LoadU(d, column_scales + at));
      hn::StoreU(hn::Div(hn::ConvertTo(d, hn::LoadU(IntTag(), from + at)), divisor), d, to + at);
    }
    for (; at < columns; ++at) to[at] = static_cast<float>(from[at]) / (scale * column_scales[at]);
  }
}

}  // namespace
}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fuseline::kernels {

HWY_EXPORT(quantize_rows_impl);
HWY_EXPORT(dequantize_sums_impl);

void quantize_rows(const AbsMax& rule, ConstRows x, std::int64_t rows, std::int64_t depth,
                   Rows<std::int8_t> codes, float* scales) {
  HWY_DYNAMIC_DISPATCH(quantize_rows_impl)(rule, x, rows, depth, codes, scales);
}

void dequantize_sums(Rows<const std::int32_t> sums, std::int64_t rows, std::int64_t columns,
                     const float* row_scales, const float* column_scales, MutableRows y) {
  HWY_DYNAMIC_DISPATCH(dequantize_sums_impl)(sums, rows, columns, row_scales, column_scales, y);
}

}  // namespace fuseline::kernels
#endif

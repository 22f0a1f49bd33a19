#include "kernels/half_conversion.h"

#include <bit>
#include <cstddef>
#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/half_conversion.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "kernels/capabilities.h"

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr bool kHasFloat16 = FL_HAS_FLOAT16_CONVERSIONS;

void widen_float16(const Float16* from, std::size_t count, float* to) {
  const hn::ScalableTag<float> wide;
  const hn::Rebind<hwy::float16_t, decltype(wide)> half;
  std::size_t i = 0;
  for (; kHasFloat16 && i + hn::Lanes(wide) <= count; i += hn::Lanes(wide)) {
    const auto halves = hn::LoadU(half, reinterpret_cast<const hwy::float16_t*>(from + i));
    hn::StoreU(hn::PromoteTo(wide, halves), wide, to + i);
  }
  for (; i < count; ++i) to[i] = static_cast<float>(from[i]);
}

void narrow_float16(const float* from, std::size_t count, Float16* to) {
  const hn::ScalableTag<float> wide;
  const hn::Rebind<hwy::float16_t, decltype(wide)> half;
  std::size_t i = 0;
  for (; kHasFloat16 && i + hn::Lanes(wide) <= count; i += hn::Lanes(wide)) {
    hn::StoreU(hn::DemoteTo(half, hn::LoadU(wide, from + i)), half,
               reinterpret_cast<hwy::float16_t*>(to + i));
  }
  for (; i < count; ++i) to[i] = Float16(from[i]);
}

// The compiler vectorises these two for each target.
void widen_bfloat16(const BFloat16* from, std::size_t count, float* to) {
  for (std::size_t i = 0; i < count; ++i) {
    to[i] = std::bit_cast<float>(std::uint32_t{from[i].bits} << 16U);
  }
}

void narrow_bfloat16(const float* from, std::size_t count, BFloat16* to) {
  for (std::size_t i = 0; i < count; ++i) {
    const auto bits = std::bit_cast<std::uint32_t>(from[i]);
    const bool is_nan = (bits & 0x7FFFFFFFU) > 0x7F800000U;
    const std::uint32_t rounded = is_nan ? bits | 0x400000U : bits + 0x7FFFU + ((bits >> 16U) & 1U);
    to[i].bits = static_cast<std::uint16_t>(rounded >> 16U);
  }
}

}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fuseline::kernels {

HWY_EXPORT(widen_float16);
HWY_EXPORT(widen_bfloat16);
HWY_EXPORT(narrow_float16);
HWY_EXPORT(narrow_bfloat16);

void widen(std::span<const Float16> from, float* to) {
  HWY_DYNAMIC_DISPATCH(widen_float16)(from.data(), from.size(), to);
}

void widen(std::span<const BFloat16> from, float* to) {
  HWY_DYNAMIC_DISPATCH(widen_bfloat16)(from.data(), from.size(), to);
}

void narrow(std::span<const float> from, Float16* to) {
  HWY_DYNAMIC_DISPATCH(narrow_float16)(from.data(), from.size(), to);
}

void narrow(std::span<const float> from, BFloat16* to) {
  HWY_DYNAMIC_DISPATCH(narrow_bfloat16)(from.data(), from.size(), to);
}

}  // namespace fuseline::kernels
#endif

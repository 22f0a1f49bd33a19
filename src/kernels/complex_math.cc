#include "kernels/complex_math.h"

#include <algorithm>
#include <complex>
#include <limits>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/complex_math.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/contrib/math/math-inl.h>

#include "kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {
namespace {

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr std::int64_t kLanes = hn::MaxLanes(D());

HWY_INLINE V splat(float value) { return hn::Set(D(), value); }

// The smaller of two sizes over the larger, in [0, 1]. Two zeros give 0, and two infinities 1.
HWY_INLINE V slope(V a, V b) {
  const V ratio = hn::Div(minimum(a, b), maximum(a, b));
  return hn::IfThenElse(hn::Eq(a, b), hn::IfThenElseZero(hn::Gt(a, splat(0)), splat(1)), ratio);
}

// From the slope, since a square may overflow or vanish.
HWY_INLINE void store_magnitudes(V real, V imaginary, float* out) {
  const V x = hn::Abs(real);
  const V y = hn::Abs(imaginary);
  const V ratio = slope(x, y);
  const V length = hn::Mul(maximum(x, y), hn::Sqrt(hn::MulAdd(ratio, ratio, splat(1))));
  const V infinity = splat(std::numeric_limits<float>::infinity());
  const auto is_infinite = hn::Or(hn::Eq(x, infinity), hn::Eq(y, infinity));
  hn::StoreU(hn::IfThenElse(is_infinite, infinity, length), D(), out);
}

HWY_INLINE void store_phases(V real, V imaginary, float* out) {
  constexpr float kPi = std::numbers::pi_v<float>;
  const V x = hn::Abs(real);
  const V y = hn::Abs(imaginary);
  V angle = hn::Atan(D(), slope(x, y));
  angle = hn::IfThenElse(hn::Gt(y, x), hn::Sub(splat(kPi / 2), angle), angle);
  const auto points_left = hn::Lt(hn::CopySign(splat(1), real), splat(0));
  angle = hn::IfThenElse(points_left, hn::Sub(splat(kPi), angle), angle);
  hn::StoreU(hn::CopySign(angle, imaginary), D(), out);
}

HWY_INLINE void store_exponentials(V real, V imaginary, float* out) {
  // Past these, the length overflows before its parts do, and the sines lose digits.
  constexpr float kMostReal = 88;
  constexpr float kMostAngle = 100;
  const auto is_usual =
      hn::And(hn::Lt(real, splat(kMostReal)), hn::Lt(hn::Abs(imaginary), splat(kMostAngle)));
  const V length = exp(D(), real);
  const V angle = hn::IfThenElseZero(is_usual, imaginary);
  hn::StoreInterleaved2(hn::Mul(length, hn::Cos(D(), angle)), hn::Mul(length, hn::Sin(D(), angle)),
                        D(), out);
  if (hn::AllTrue(D(), is_usual)) return;

  float reals[kLanes];
  float angles[kLanes];
  hn::StoreU(real, D(), reals);
  hn::StoreU(imaginary, D(), angles);
  for (std::int64_t lane = 0; lane < kLanes; ++lane) {
    if (reals[lane] < kMostReal && std::abs(angles[lane]) < kMostAngle) continue;
    const std::complex<float> exact = std::exp(std::complex(reals[lane], angles[lane]));
    out[2 * lane] = exact.real();
    out[2 * lane + 1] = exact.imag();
  }
}

// kStore writes kWidth floats for each lane.
template <void (*kStore)(V, V, float*), int kWidth>
HWY_INLINE void map_complex(const float* numbers, std::int64_t count, float* out) {
  V real;
  V imaginary;
  std::int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    hn::LoadInterleaved2(D(), numbers + 2 * at, real, imaginary);
    kStore(real, imaginary, out + kWidth * at);
  }
  if (at == count) return;
  float rest[2 * kLanes] = {};
  std::copy_n(numbers + 2 * at, 2 * (count - at), rest);
  hn::LoadInterleaved2(D(), rest, real, imaginary);
  kStore(real, imaginary, rest);
  std::copy_n(rest, kWidth * (count - at), out + kWidth * at);
}

void magnitudes_impl(const float* numbers, std::int64_t count, float* out) {
  map_complex<store_magnitudes, 1>(numbers, count, out);
}

void phases_impl(const float* numbers, std::int64_t count, float* out) {
  map_complex<store_phases, 1>(numbers, count, out);
}

void exponentials_impl(const float* numbers, std::int64_t count, float* out) {
  map_complex<store_exponentials, 2>(numbers, count, out);
}

}  // namespace
}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fuseline::kernels {

HWY_EXPORT(magnitudes_impl);
HWY_EXPORT(phases_impl);
HWY_EXPORT(exponentials_impl);

void complex_magnitudes(const float* numbers, std::int64_t count, float* out) {
  HWY_DYNAMIC_DISPATCH(magnitudes_impl)(numbers, count, out);
}

void complex_phases(const float* numbers, std::int64_t count, float* out) {
  HWY_DYNAMIC_DISPATCH(phases_impl)(numbers, count, out);
}

void complex_exponentials(const float* numbers, std::int64_t count, float* out) {
  HWY_DYNAMIC_DISPATCH(exponentials_impl)(numbers, count, out);
}

}  // namespace fuseline::kernels
#endif

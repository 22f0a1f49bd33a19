// Float32 functions on whole vectors, with TensorFlow's answers for NaN, infinities and zeros,
// which Highway's own do not give. Include it after <hwy/foreach_target.h>; `d` is any tag of
// floats.

#if defined(FUSELINE_KERNELS_VECTOR_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef FUSELINE_KERNELS_VECTOR_MATH_INL_H_
#undef FUSELINE_KERNELS_VECTOR_MATH_INL_H_
#else
#define FUSELINE_KERNELS_VECTOR_MATH_INL_H_
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

#include "kernels/capabilities.h"

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Whether masked loads of D leave the memory of the other lanes untouched.
template <class D>
inline constexpr bool kHasSafeMasking =
    HWY_MEM_OPS_MIGHT_FAULT == 0 || (FL_HAS_WIDE_MASKED_LOADS && sizeof(hn::TFromD<D>) >= 4 &&
                                     hn::MaxLanes(D()) * sizeof(hn::TFromD<D>) == HWY_MAX_BYTES);

// The first `count` lanes, at most all, from memory and the rest zero. Any lane type.
template <class D>
HWY_INLINE hn::Vec<D> load_first(D d, const hn::TFromD<D>* from, std::size_t count) {
  if constexpr (kHasSafeMasking<D>) {
    return hn::MaskedLoad(hn::FirstN(d, count), d, from);
  } else {
    hn::TFromD<D> lanes[hn::MaxLanes(D())] = {};
    std::memcpy(lanes, from, count * sizeof(*from));
    return hn::LoadU(d, lanes);
  }
}

template <class D>
HWY_INLINE void store_first(hn::Vec<D> v, D d, hn::TFromD<D>* to, std::size_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT == 0 && FL_HAS_LANES
  hn::BlendedStore(v, hn::FirstN(d, count), d, to);
#else
  // By halves, which takes 2 ns on Zen 3 where AVX2's masked store takes 7.
  if constexpr (hn::MaxLanes(D()) == 1) {
    if (count > 0) hn::StoreU(v, d, to);
  } else {
#if FL_HAS_LANES
    const hn::Half<D> half;
    auto rest = hn::LowerHalf(half, v);
    if (count >= hn::Lanes(half)) {
      hn::StoreU(rest, half, to);
      rest = hn::UpperHalf(half, v);
      to += hn::Lanes(half);
      count -= hn::Lanes(half);
    }
    store_first(rest, half, to, count);
#endif
  }
#endif
}

#if FL_HAS_LANES
// Adds up a vector's blocks of four lanes, and stores those four. Any lane type.
template <class D>
HWY_INLINE void store_sum_of_blocks(D d, hn::Vec<D> v, hn::TFromD<D>* to) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    hn::StoreU(v, d, to);
  } else {
    const hn::Half<D> half;
    store_sum_of_blocks(half, hn::Add(hn::LowerHalf(half, v), hn::UpperHalf(half, v)), to);
  }
}
#endif

// These two keep a NaN in `x`. The bound must not be NaN.
template <class V>
HWY_INLINE V at_least(V x, V low) {
#if FL_MIN_MAX_KEEP_SECOND
  return hn::Max(low, x);
#else
  return hn::IfThenElse(hn::Lt(x, low), low, x);
#endif
}

template <class V>
HWY_INLINE V at_most(V x, V high) {
#if FL_MIN_MAX_KEEP_SECOND
  return hn::Min(high, x);
#else
  return hn::IfThenElse(hn::Gt(x, high), high, x);
#endif
}

template <class D>
HWY_INLINE hn::Vec<D> clamp(D d, hn::Vec<D> x, float low, float high) {
  return at_most(at_least(x, hn::Set(d, low)), hn::Set(d, high));
}

// These two give NaN if either operand is.
template <class V>
HWY_INLINE V maximum(V a, V b) {
  return hn::IfThenElse(hn::Eq(b, b), at_least(a, b), b);
}

template <class V>
HWY_INLINE V minimum(V a, V b) {
  return hn::IfThenElse(hn::Eq(b, b), at_most(a, b), b);
}

template <class D>
HWY_INLINE hn::Vec<D> relu(D d, hn::Vec<D> x) {
  return at_least(x, hn::Zero(d));
}

// Adding this rounds a float to an integer n, and leaves n + 127 in the low bits of the sum.
inline constexpr float kExponentRounder = 12582912.0F + 127.0F;

// e^x / 2^n for an integer n nearest to x / ln 2. A minimax fit: relative error 9.2e-8.
template <class D>
HWY_INLINE hn::Vec<D> exp_mantissa(D d, hn::Vec<D> x, hn::Vec<D> n) {
  // ln 2 in two parts, the first short enough for its product with n to be exact.
  auto r = hn::NegMulAdd(n, hn::Set(d, 0.693359375F), x);
  r = hn::NegMulAdd(n, hn::Set(d, -2.12194440e-4F), r);
  auto p = hn::MulAdd(hn::Set(d, 8.290259157e-3F), r, hn::Set(d, 4.189823167e-2F));
  p = hn::MulAdd(p, r, hn::Set(d, 1.666763873e-1F));
  p = hn::MulAdd(p, r, hn::Set(d, 4.999914731e-1F));
  p = hn::MulAdd(p, r, hn::Set(d, 9.999997060e-1F));
  return hn::MulAdd(p, r, hn::Set(d, 1.0F));
}

// e^x for x in [-88, 89] or NaN. It reaches 0 below -87.7, and infinity a little early, at 88.4.
template <class D>
HWY_INLINE hn::Vec<D> exp_in_range(D d, hn::Vec<D> x) {
  const hn::RebindToSigned<D> bits;
  const auto rounder = hn::Set(d, kExponentRounder);
  const auto biased = hn::MulAdd(x, hn::Set(d, 1.442695041F), rounder);
  const auto scale = hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(bits, biased)));
  return hn::Mul(exp_mantissa(d, x, hn::Sub(biased, rounder)), scale);
}

template <class D>
HWY_INLINE hn::Vec<D> exp(D d, hn::Vec<D> x) {
  const hn::RebindToSigned<D> bits;
  x = clamp(d, x, -105.0F, 89.0F);
  const auto rounder = hn::Set(d, kExponentRounder);
  const auto biased = hn::MulAdd(x, hn::Set(d, 1.442695041F), rounder);
  // 2^n may be out of range where the result is not, so it is applied in two halves.
  const auto n = hn::Sub(hn::BitCast(bits, biased), hn::BitCast(bits, rounder));
  const auto half = hn::ShiftRight<1>(n);
  const auto bias = hn::Set(bits, 127);
  const auto first = hn::BitCast(d, hn::ShiftLeft<23>(hn::Add(half, bias)));
  const auto second = hn::BitCast(d, hn::ShiftLeft<23>(hn::Add(hn::Sub(n, half), bias)));
  return hn::Mul(hn::Mul(exp_mantissa(d, x, hn::Sub(biased, rounder)), first), second);
}

// Denormals count as zero.
template <class D>
HWY_INLINE hn::Vec<D> log(D d, hn::Vec<D> x) {
  using Limits = std::numeric_limits<float>;
  const hn::RebindToSigned<D> bits;
  const auto one = hn::Set(d, 1.0F);
  // x = 2^n m with m in [sqrt(1/2), sqrt(2)), and log m = 2 atanh(s) for s = (m - 1) / (m + 1).
  const auto n = hn::ShiftRight<23>(hn::Sub(hn::BitCast(bits, x), hn::Set(bits, 0x3F3504F3)));
  const auto m = hn::BitCast(d, hn::Sub(hn::BitCast(bits, x), hn::ShiftLeft<23>(n)));
  const auto s = hn::Div(hn::Sub(m, one), hn::Add(m, one));
  const auto s2 = hn::Mul(s, s);
  auto p = hn::MulAdd(hn::Set(d, 2.0F / 9), s2, hn::Set(d, 2.0F / 7));
  p = hn::MulAdd(p, s2, hn::Set(d, 2.0F / 5));
  p = hn::MulAdd(p, s2, hn::Set(d, 2.0F / 3));
  p = hn::MulAdd(p, s2, hn::Set(d, 2.0F));
  auto y = hn::MulAdd(hn::ConvertTo(d, n), hn::Set(d, 0.6931471806F), hn::Mul(p, s));
  y = hn::IfThenElse(hn::Lt(x, hn::Set(d, Limits::infinity())), y, x);
  y = hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::Set(d, Limits::quiet_NaN()), y);
  return hn::IfThenElse(hn::Lt(hn::Abs(x), hn::Set(d, Limits::min())),
                        hn::Set(d, -Limits::infinity()), y);
}

// Coefficients run from the highest power down.
template <class D, typename... Rest>
HWY_INLINE hn::Vec<D> polynomial(D d, hn::Vec<D> x, float highest, Rest... rest) {
  auto sum = hn::Set(d, highest);
  ((sum = hn::MulAdd(sum, x, hn::Set(d, rest))), ...);
  return sum;
}

// erfc z = t P(t) exp(-z^2) for t = 1 / (1 + z / 2), with a minimax P: relative error 2.1e-8.
template <class D>
HWY_INLINE hn::Vec<D> erfc(D d, hn::Vec<D> x) {
  const auto half = hn::Set(d, 0.5F);
  const auto one = hn::Set(d, 1.0F);
  const auto z = hn::Abs(x);
  const auto t = hn::Div(one, hn::MulAdd(z, half, one));
  const auto p = polynomial(d, hn::Sub(t, half), 1.109974934e-2F, -6.702382404e-2F, 4.656117566e-2F,
                            9.722253536e-2F, -1.029561406e-1F, -1.720122536e-1F, 1.457429459e-1F,
                            5.589428090e-1F, 6.871609336e-1F, 5.107913578e-1F);
  const auto y = hn::Mul(hn::Mul(t, p), exp(d, hn::Neg(hn::Mul(z, z))));
  return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::Sub(hn::Set(d, 2.0F), y), y);
}

template <class D>
struct Fraction {
  hn::Vec<D> numerator;
  hn::Vec<D> denominator;
};

// tanh x before its division, which a caller may share with another. A minimax rational of degree
// 9/8 on [-9.02, 9.02], where tanh rounds to 1: relative error 2.2e-8 before rounding.
template <class D>
HWY_INLINE Fraction<D> tanh_fraction(D d, hn::Vec<D> x) {
  const auto one = hn::Set(d, 1.0F);
  const auto x2 = hn::Mul(x, x);
  auto p = hn::MulAdd(hn::Set(d, 1.338428735e-8F), x2, hn::Set(d, 2.063582007e-5F));
  auto q = hn::MulAdd(hn::Set(d, 7.790247778e-7F), x2, hn::Set(d, 3.288517126e-4F));
  p = hn::MulAdd(p, x2, hn::Set(d, 3.497457546e-3F));
  q = hn::MulAdd(q, x2, hn::Set(d, 2.588436045e-2F));
  p = hn::MulAdd(p, x2, hn::Set(d, 1.338268716e-1F));
  q = hn::MulAdd(q, x2, hn::Set(d, 4.671600841e-1F));
  p = hn::MulAdd(p, x2, one);
  q = hn::MulAdd(q, x2, one);
  return {hn::Mul(p, x), q};
}

template <class D>
HWY_INLINE hn::Vec<D> tanh(D d, hn::Vec<D> x) {
  // The fit passes 1 soon after its interval, so a later cut saturates whatever the rounding.
  const Fraction<D> y = tanh_fraction(d, clamp(d, x, -12.0F, 12.0F));
  return clamp(d, hn::Div(y.numerator, y.denominator), -1.0F, 1.0F);
}

// Through exp rather than tanh, so that small probabilities keep their digits.
template <class D>
HWY_INLINE hn::Vec<D> sigmoid(D d, hn::Vec<D> x) {
  const auto one = hn::Set(d, 1.0F);
  return hn::Div(one, hn::Add(one, exp_in_range(d, clamp(d, hn::Neg(x), -80.0F, 89.0F))));
}

}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

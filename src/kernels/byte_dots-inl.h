// How each target multiplies bytes. Include it after <hwy/foreach_target.h>.
//
// A dot adds kTerms products to each 32-bit lane of a sum. Both operands come as kParts vectors: a
// row's words, each in all lanes, and what weights() makes of the quads of a panel. All dots give
// exact sums, so a product does not depend on which one ran.

#if defined(FUSELINE_KERNELS_BYTE_DOTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef FUSELINE_KERNELS_BYTE_DOTS_INL_H_
#undef FUSELINE_KERNELS_BYTE_DOTS_INL_H_
#else
#define FUSELINE_KERNELS_BYTE_DOTS_INL_H_
#endif

#include <hwy/highway.h>

#include <cstdint>

#include "kernels/byte_panels.h"
#include "kernels/capabilities.h"
#include "kernels/simd_targets.h"

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using IntTag = hn::ScalableTag<std::int32_t>;
using Ints = hn::Vec<IntTag>;

// x86 multiplies unsigned bytes of a row with signed weights. Elsewhere both are signed.
inline constexpr bool kAreRowsSigned = !FL_X86_HAS(HWY_AVX2);
// The words in a panel for each quad of terms.
inline constexpr std::int64_t kPanelWords = 2 * hn::MaxLanes(IntTag());

// What the dots share that read quads as they are stored.
template <int kQuads>
struct StoredQuads {
  static constexpr int kTerms = kQuad * kQuads;
  static constexpr int kParts = kQuads;

  static HWY_INLINE Ints weights(const std::int32_t* quads, int part) {
    return hn::Load(IntTag(), quads + part * kPanelWords);
  }
  static HWY_INLINE std::uint32_t word_of_row(std::uint32_t quad, int /*part*/) { return quad; }
};

#if FL_X86_HAS(HWY_AVX2)

// Unsigned bytes times signed ones, with adjacent products added in 16 bits. It saturates.
HWY_INLINE Ints multiply_byte_pairs(Ints a, Ints b) {
#if FL_X86_HAS(HWY_AVX3)
  return {_mm512_maddubs_epi16(a.raw, b.raw)};
#else
  return {_mm256_maddubs_epi16(a.raw, b.raw)};
#endif
}

// 16-bit integers, with adjacent products added in 32 bits.
HWY_INLINE Ints multiply_short_pairs(Ints a, Ints b) {
#if FL_X86_HAS(HWY_AVX3)
  return {_mm512_madd_epi16(a.raw, b.raw)};
#else
  return {_mm256_madd_epi16(a.raw, b.raw)};
#endif
}

using ShortTag = hn::Repartition<std::int16_t, IntTag>;

// Three multiplications for two quads, rather than four. It needs the bounds of kMostLevel.
struct BoundedDot : StoredQuads<2> {
  static constexpr int kMostRows = FL_HAS_32_REGISTERS ? 8 : 4;

  static HWY_INLINE Ints add(Ints sum, const Ints* a, const Ints* b) {
    const auto fours = hn::Add(hn::BitCast(ShortTag(), multiply_byte_pairs(a[0], b[0])),
                               hn::BitCast(ShortTag(), multiply_byte_pairs(a[1], b[1])));
    const Ints ones = hn::BitCast(IntTag(), hn::Set(ShortTag(), 1));
    return hn::Add(sum, multiply_short_pairs(hn::BitCast(IntTag(), fours), ones));
  }
};

// For any bytes: the even and the odd terms of a quad, widened to 16 bits. Moving each sign to the
// weights instead would take as many multiplications, and fail for -128.
struct FullRangeDot {
  static constexpr int kTerms = kQuad;
  static constexpr int kParts = 2;
  static constexpr int kMostRows = FL_HAS_32_REGISTERS ? 8 : 4;

  static HWY_INLINE Ints weights(const std::int32_t* quads, int part) {
    const auto pairs = hn::BitCast(ShortTag(), hn::Load(IntTag(), quads));
    return hn::BitCast(IntTag(), hn::ShiftRight<8>(part == 0 ? hn::ShiftLeft<8>(pairs) : pairs));
  }
  static HWY_INLINE std::uint32_t word_of_row(std::uint32_t quad, int part) {
    return quad >> (8 * part) & 0x00FF00FFU;
  }
  static HWY_INLINE Ints add(Ints sum, const Ints* a, const Ints* b) {
    return hn::Add(sum,
                   hn::Add(multiply_short_pairs(a[0], b[0]), multiply_short_pairs(a[1], b[1])));
  }
};

#else

// One term at a time, in 32 bits.
struct FullRangeDot : StoredQuads<1> {
  static constexpr int kMostRows = 4;

  template <int kTerm>
  static HWY_INLINE Ints product(Ints a, Ints b) {
    return hn::Mul(hn::ShiftRight<24>(hn::ShiftLeft<24 - 8 * kTerm>(a)),
                   hn::ShiftRight<24>(hn::ShiftLeft<24 - 8 * kTerm>(b)));
  }
  static HWY_INLINE Ints add(Ints sum, const Ints* a, const Ints* b) {
    return hn::Add(hn::Add(hn::Add(sum, product<0>(*a, *b)), product<1>(*a, *b)),
                   hn::Add(product<2>(*a, *b), product<3>(*a, *b)));
  }
};

using BoundedDot = FullRangeDot;

#endif

#if FL_MAY_HAVE_QUAD_DOT

// VNNI, or Arm's dot product. It is chosen by has_quad_dot(), within a target, and so is written in
// assembly: an intrinsic could be inlined only into a further copy of the target's code.
struct QuadDot : StoredQuads<1> {
  static constexpr int kMostRows = FL_HAS_32_REGISTERS ? 8 : 6;

  static HWY_INLINE Ints add(Ints sum, const Ints* a, const Ints* b) {
#if FL_X86_HAS(HWY_AVX3)
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a->raw), "v"(b->raw));
#elif FL_X86_HAS(HWY_AVX2)
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(a->raw), "x"(b->raw));
#elif defined(__ARM_FEATURE_DOTPROD)
    asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum.raw) : "w"(a->raw), "w"(b->raw));
#else
    asm(".arch armv8.2-a+crypto+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
        : "+w"(sum.raw)
        : "w"(a->raw), "w"(b->raw));
#endif
    return sum;
  }
};

inline bool has_quad_dot() {
  static const bool kHasIt = cpu_has_quad_dot(sizeof(Ints));
  return kHasIt;
}

#else

struct QuadDot : FullRangeDot {};
inline bool has_quad_dot() { return false; }

#endif

}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

#include "kernels/gates.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gates.cc"
#include <hwy/foreach_target.h>
// Highway itself comes after foreach_target.h.
#include <hwy/highway.h>

#include "kernels/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {
namespace {

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;

constexpr std::int64_t kLanes = hn::MaxLanes(Tag());

HWY_INLINE Vector load(const float* from) { return hn::LoadU(Tag(), from); }
HWY_INLINE void store(Vector v, float* to) { hn::StoreU(v, Tag(), to); }

// 1 / sigmoid(x), as 1 + 2^(-x log2 e). One rounding of the exponent is exact enough for a gate.
HWY_INLINE Vector sigmoid_denominator(Vector x) {
  const Tag d;
  const hn::RebindToSigned<Tag> bits;
  const Vector minus_log2_e = hn::Set(d, -1.442695041F);
  const Vector rounder = hn::Set(d, kExponentRounder);
  const Vector one = hn::Set(d, 1.0F);
  x = clamp(d, x, -89.0F, 80.0F);
  const Vector biased = hn::MulAdd(x, minus_log2_e, rounder);
  const Vector r = hn::MulAdd(x, minus_log2_e, hn::Sub(rounder, biased));
  // 2^r on [-1/2, 1/2], with a relative error of 9.2e-8.
  Vector p = hn::MulAdd(hn::Set(d, 1.326463830e-3F), r, hn::Set(d, 9.671582438e-3F));
  p = hn::MulAdd(p, r, hn::Set(d, 5.550734588e-2F));
  p = hn::MulAdd(p, r, hn::Set(d, 2.402224102e-1F));
  p = hn::MulAdd(p, r, hn::Set(d, 6.931469768e-1F));
  p = hn::MulAdd(p, r, one);
  return hn::MulAdd(p, hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(bits, biased))), one);
}

// Each formula is compiled twice: with a call for any activations, and with the usual ones inline.
// Sigmoid and tanh are both quotients, so their product needs only one division. Written so, an
// LSTM's gates take 11 ns for each AVX2 vector of units, against 17 ns as five functions.
struct UsualActivations {
  static HWY_INLINE Vector gated(Vector gate, Vector x) {
    return hn::Div(x, sigmoid_denominator(gate));
  }
  static HWY_INLINE Vector candidate(Vector x) { return divided_tanh(x, hn::Set(Tag(), 1.0F)); }
  static HWY_INLINE Vector gated_candidate(Vector gate, Vector x) {
    return divided_tanh(x, sigmoid_denominator(gate));
  }
  static HWY_INLINE Vector gated_output(Vector gate, Vector x) { return gated_candidate(gate, x); }

  static HWY_INLINE Vector divided_tanh(Vector x, Vector divisor) {
    const auto [numerator, denominator] = tanh_fraction(Tag(), clamp(Tag(), x, -9.02F, 9.02F));
    return hn::Div(numerator, hn::Mul(denominator, divisor));
  }
};

struct AnyActivations {
  static HWY_NOINLINE Vector apply(Activation activation, Vector x) {
    return activated(Tag(), activation, x, 0);
  }
  HWY_INLINE Vector gated(Vector gate, Vector x) const {
    return hn::Mul(apply(chosen.gate, gate), x);
  }
  HWY_INLINE Vector candidate(Vector x) const { return apply(chosen.candidate, x); }
  HWY_INLINE Vector gated_candidate(Vector gate, Vector x) const {
    return gated(gate, candidate(x));
  }
  HWY_INLINE Vector gated_output(Vector gate, Vector x) const {
    return gated(gate, apply(chosen.output, x));
  }

  CellActivations chosen;
};

// The two shares of one row's gates, from the first unit of a block.
struct GateSums {
  template <class Gates>
  GateSums(const Gates& g, const UnitBlock& block, std::int64_t row)
      : x(g.x_sums[row] + block.first),
        x_stride(g.units),
        h(block.h_sums.from(row).data),
        h_stride(block.count) {}

  HWY_INLINE Vector of_x(int gate, std::int64_t u) const { return load(x + gate * x_stride + u); }
  HWY_INLINE Vector of_h(int gate, std::int64_t u) const { return load(h + gate * h_stride + u); }
  HWY_INLINE Vector both(int gate, std::int64_t u) const {
    return h == nullptr ? of_x(gate, u) : hn::Add(of_x(gate, u), of_h(gate, u));
  }

  const float* x;
  std::int64_t x_stride;
  const float* h;
  std::int64_t h_stride;
};

// A block's part of the input's sums lies scattered, and large weights have pushed it out of L2.
// Fetching it takes 2% off an LSTM of 512 units at batch 32 on Zen 3.
template <class Gates>
HWY_INLINE void fetch_x_sums(const Gates& g, const UnitBlock& block, int gates, std::int64_t row) {
  constexpr std::int64_t kRowsAhead = 4;
  if (block.count == g.units || row + kRowsAhead >= g.rows) return;
  const float* const x = g.x_sums[row + kRowsAhead] + block.first;
  for (std::int64_t u = 0; u < block.count; u += Lookahead::kLine) {
    for (int gate = 0; gate < gates; ++gate) __builtin_prefetch(x + gate * g.units + u);
  }
}

template <class Activations>
void lstm_gates(const LstmGates g, const UnitBlock block, const Activations f) {
  const ConstRows peepholes = g.peepholes.from(0, block.first);
  const bool has_peepholes = peepholes.data != nullptr;
  const bool is_clipped = g.cell_clip != kNoClip;
  const Lookahead lookahead = g.lookahead.share(block.first, block.count, g.units);
  // In two passes, since a shorter chain of dependent instructions lets more turns overlap.
  for (std::int64_t row = 0; row < g.rows; ++row) {
    lookahead.fetch(row);
    fetch_x_sums(g, block, 4, row);
    const GateSums sums(g, block, row);
    float* const cells = g.c[row] + block.first;
    for (std::int64_t u = 0; u < block.count; u += kLanes) {
      const Vector old_c = load(cells + u);
      Vector input = sums.both(0, u);
      Vector forget = sums.both(2, u);
      if (has_peepholes) {
        input = hn::MulAdd(load(peepholes[0] + u), old_c, input);
        forget = hn::MulAdd(load(peepholes[1] + u), old_c, forget);
      }
      Vector c = hn::Add(f.gated_candidate(input, sums.both(1, u)), f.gated(forget, old_c));
      if (is_clipped) c = clamp(Tag(), c, -g.cell_clip, g.cell_clip);
      store(c, cells + u);
    }
  }
  for (std::int64_t row = 0; row < g.rows; ++row) {
    const GateSums sums(g, block, row);
    for (std::int64_t u = 0; u < block.count; u += kLanes) {
      const Vector c = load(g.c[row] + block.first + u);
      Vector output = sums.both(3, u);
      if (has_peepholes) output = hn::MulAdd(load(peepholes[2] + u), c, output);
      store(f.gated_output(output, c), g.h[row] + block.first + u);
    }
  }
}

template <class Activations>
void gru_reset(const GruGates g, const UnitBlock block, const MutableRows reset_h,
               const Activations f) {
  for (std::int64_t row = 0; row < g.rows; ++row) {
    const GateSums sums(g, block, row);
    for (std::int64_t u = 0; u < block.count; u += kLanes) {
      const std::int64_t unit = block.first + u;
      store(f.gated(sums.both(0, u), load(g.h[row] + unit)), reset_h[row] + unit);
    }
  }
}

template <class Activations>
void gru_update(const GruGates g, const UnitBlock block, const bool resets, const Activations f) {
  const Vector one = hn::Set(Tag(), 1.0F);
  const Lookahead lookahead = g.lookahead.share(block.first, block.count, g.units);
  for (std::int64_t row = 0; row < g.rows; ++row) {
    lookahead.fetch(row);
    fetch_x_sums(g, block, 3, row);
    const Vector scale = g.update_scales != nullptr ? hn::Set(Tag(), g.update_scales[row]) : one;
    const GateSums sums(g, block, row);
    for (std::int64_t u = 0; u < block.count; u += kLanes) {
      const std::int64_t unit = block.first + u;
      Vector candidate = sums.of_x(2, u);
      if (resets) candidate = hn::Add(candidate, f.gated(sums.both(0, u), sums.of_h(2, u)));
      const Vector update = f.gated(sums.both(1, u), scale);
      const Vector rest = hn::Sub(one, update);
      const Vector kept = g.update_admits ? rest : update;
      const Vector added = hn::Mul(g.update_admits ? update : rest, f.candidate(candidate));
      store(hn::MulAdd(kept, load(g.h[row] + unit), added), g.next_h[row] + unit);
    }
  }
}

void lstm_gates_impl(const LstmGates& gates, const UnitBlock& block) {
  if (gates.activations == CellActivations{}) return lstm_gates(gates, block, UsualActivations{});
  lstm_gates(gates, block, AnyActivations{gates.activations});
}

void gru_reset_impl(const GruGates& gates, const UnitBlock& block, MutableRows reset_h) {
  if (gates.activations == CellActivations{})
    return gru_reset(gates, block, reset_h, UsualActivations{});
  gru_reset(gates, block, reset_h, AnyActivations{gates.activations});
}

void gru_update_impl(const GruGates& gates, const UnitBlock& block, bool resets) {
  if (gates.activations == CellActivations{})
    return gru_update(gates, block, resets, UsualActivations{});
  gru_update(gates, block, resets, AnyActivations{gates.activations});
}

}  // namespace
}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fuseline::kernels {

HWY_EXPORT(lstm_gates_impl);
HWY_EXPORT(gru_reset_impl);
HWY_EXPORT(gru_update_impl);

void apply_lstm_gates(const LstmGates& gates, const UnitBlock& block) {
  HWY_DYNAMIC_DISPATCH(lstm_gates_impl)(gates, block);
}

void apply_gru_reset(const GruGates& gates, const UnitBlock& block, MutableRows reset_h) {
  HWY_DYNAMIC_DISPATCH(gru_reset_impl)(gates, block, reset_h);
}

void apply_gru_update(const GruGates& gates, const UnitBlock& block) {
  HWY_DYNAMIC_DISPATCH(gru_update_impl)(gates, block, false);
}

void apply_gru_reset_and_update(const GruGates& gates, const UnitBlock& block) {
  HWY_DYNAMIC_DISPATCH(gru_update_impl)(gates, block, true);
}

}  // namespace fuseline::kernels
#endif

#pragma once

#include <cstdint>
#include <limits>

#include "kernels/activation.h"
#include "kernels/lookahead.h"
#include "kernels/state_weights.h"

// The elementwise part of a recurrent step, for a block of units. These work on whole vectors, so
// every row that they are given must be followed by a vector's worth of padding.
namespace fuseline::kernels {

inline constexpr float kNoClip = std::numeric_limits<float>::infinity();

struct CellActivations {
  Activation gate = Activation::kSigmoid;
  Activation candidate = Activation::kTanh;
  Activation output = Activation::kTanh;  // An LSTM's.

  friend bool operator==(const CellActivations& a, const CellActivations& b) = default;
};

// i, j, f, o = split(x_sums + h_sums)
// c = clip(gate(f + peepholes[1] * c) * c + gate(i + peepholes[0] * c) * candidate(j), cell_clip)
// h = gate(o + peepholes[2] * c) * output(c)
struct LstmGates {
  std::int64_t rows;
  std::int64_t units;
  CellActivations activations;
  ConstRows x_sums;
  ConstRows peepholes;  // May be absent.
  float cell_clip;
  MutableRows c;
  MutableRows h;
  Lookahead lookahead{};
};
void apply_lstm_gates(const LstmGates& gates, const UnitBlock& block);

// r, u, c = split(x_sums); hr, hu, hc = split(h_sums)
struct GruGates {
  std::int64_t rows;
  std::int64_t units;
  CellActivations activations;
  ConstRows x_sums;
  ConstRows h;
  MutableRows next_h;
  Lookahead lookahead{};
  const float* update_scales = nullptr;  // One for each row.
  bool update_admits = false;
};
// reset_h = gate(r + hr) * h
void apply_gru_reset(const GruGates& gates, const UnitBlock& block, MutableRows reset_h);
// z = update_scale * gate(u + hu)
// next_h = z * h + (1 - z) * candidate(c), or with `update_admits`, (1 - z) * h + z * candidate(c)
void apply_gru_update(const GruGates& gates, const UnitBlock& block);
// The same, after c += gate(r + hr) * hc. This one needs the block's h_sums.
void apply_gru_reset_and_update(const GruGates& gates, const UnitBlock& block);

}  // namespace fuseline::kernels

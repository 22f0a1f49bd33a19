#pragma once

#include <cstdint>
#include <limits>

#include "kernels/activation.h"
#include "ops/attrs.h"
#include "ops/operand_specs.h"

// The operands and attributes of the ops that run one recurrent layer in one direction, in
// float32. B is the batch, T the steps, I the input's width, H the units, and P the width of the
// output: H unless there is a projection. Attributes have the names of the fields below. An
// optional operand is there when its has_* attribute says so, and they come in this order:
//
//   DynamicLSTM(x, w, b, [lengths], [mask], [initial_h], [initial_c], [peepholes], [projection])
//   DynamicGRU(x, w, b, [lengths], [mask], [initial_h], [recurrent_bias], [update_scale])
//   DynamicRNN(x, w, b, [lengths], [mask], [initial_h])
//
// Weights are packed at load when they are constant. Sizes that do not fit are refused.
namespace fuseline::ops {

// An output that nobody reads is not computed.
enum RecurrentOutput : std::uint8_t {
  kOutputH,     // [B, T, P], or [T, B, P]. Step t's output is at t, in either direction.
  kFinalH,      // [B, P]
  kLastOutput,  // [B, P]: kOutputH at T - 1, or at 0 in reverse. Zeros when T is 0.
  kFinalC,      // [B, H], from DynamicLSTM only.
};

// Where a layer's operands are, or kNoOperand.
struct RecurrentPositions {
  int x = 0;
  int w = 1;
  int b = 2;
  int lengths = kNoOperand;
  int mask = kNoOperand;
  int initial_h = kNoOperand;
  int initial_c = kNoOperand;
  int peepholes = kNoOperand;
  int projection = kNoOperand;
  int recurrent_bias = kNoOperand;
  int update_scale = kNoOperand;
};

// How each row walks through time:
//
//   state = initial state, or zeros; output = zeros
//   for t in 0 .. T - 1, or T - 1 .. 0 in reverse:
//     if t < lengths[row] and mask[row, t]: state = cell(x[row, t], state); output = state.h
//     else if not repeat_output: output = zeros
//     output_h[row, t] = output
struct SequenceOptions {
  bool time_major = false;         // x is [T, B, I] rather than [B, T, I].
  bool output_time_major = false;  // Likewise for kOutputH,
  bool mask_time_major = false;    // and for the mask.
  bool reverse = false;
  bool needs_steps = false;  // T = 0 is refused, as by a loop that stacks what it wrote.
  // x is its own share of the gates already, so I is 4H, 3H or H, and w has only the rows for h.
  bool input_projected = false;
  // [B], int32 or int64. Going forwards any value is accepted, as by dynamic_rnn. In reverse, one
  // outside [0, T] is refused, as by ReverseSequence.
  bool has_lengths = false;
  bool has_mask = false;  // Bool [B, T], with holes anywhere. A last axis of size 1 is ignored.
  bool repeat_output = false;
  bool repeat_initial_h = false;  // With repeat_output: the output starts as h, not as zeros.
  bool has_initial_h = false;     // [B, P]
  bool broadcast_state = false;   // An initial state may have a batch of 1, unless T is 0.
  // x may have a batch of 1, where an initial state or the update scale has another.
  bool broadcast_input = false;

  kernels::Activation gate_activation = kernels::Activation::kSigmoid;
  kernels::Activation candidate_activation = kernels::Activation::kTanh;
};

// w is [I + P, 4H] and b is [4H], with the gates in BasicLSTMCell's order:
//
//   i, j, f, o = split(concat(x, h) w + b)
//   c = clip(gate(f + forget_bias + peepholes[1] * c) * c
//            + gate(i + peepholes[0] * c) * candidate(j), cell_clip)
//   h = gate(o + peepholes[2] * c) * output_activation(c)
//   h = clip(h projection, projection_clip)                   if there is a projection
struct LstmOptions : SequenceOptions {
  static constexpr float kNoClip = std::numeric_limits<float>::infinity();

  bool has_initial_c = false;   // [B, H]
  bool has_peepholes = false;   // [3, H]
  bool has_projection = false;  // [H, P]
  float forget_bias = 0;
  float cell_clip = kNoClip;
  float projection_clip = kNoClip;
  kernels::Activation output_activation = kernels::Activation::kTanh;

  static LstmOptions read(AttrReader& attrs);
  Attrs to_attrs() const;
  RecurrentPositions positions() const;
};

// w is [I + H, 3H], and b and recurrent_bias are [3H], with the gates in GRUCell's order:
//
//   xr, xu, xc = split(x w[:I] + b)
//   hr, hu, hc = split(h w[I:] + recurrent_bias)
//   r = gate(xr + hr), u = gate(xu + hu) * update_scale
//   c = candidate(xc + r * hc)                                          if reset_after
//   c = candidate(xc + (r * h) w[I:, 2H:] + recurrent_bias[2H:])        otherwise
//   h = (1 - u) * h + u * c                                             if update_admits
//   h = u * h + (1 - u) * c                                             otherwise
struct GruOptions : SequenceOptions {
  bool has_recurrent_bias = false;
  bool reset_after = false;
  bool has_update_scale = false;  // [T, B, 1] in any layout of x: the attention of DIEN's AUGRU.
  bool update_admits = false;

  static GruOptions read(AttrReader& attrs);
  Attrs to_attrs() const;
  RecurrentPositions positions() const;
};

// w is [I + H, H] and b is [H]:
//
//   h = candidate(concat(x, h) w + b)
struct SimpleRnnOptions : SequenceOptions {
  static SimpleRnnOptions read(AttrReader& attrs);
  Attrs to_attrs() const;
  RecurrentPositions positions() const;
};

}  // namespace fuseline::ops

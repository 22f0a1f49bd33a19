#pragma once

#include "keras/recurrent/cells.h"

// What recurrent layers and their wrappers share.
namespace fuseline::keras {

struct SequenceArguments {
  Masked sequence;             // With the mask that the output inherits.
  Value* step_mask = nullptr;  // The mask that the steps obey.
  States initial_states;       // Empty if none are given.
};
SequenceArguments sequence_arguments(const Call& call);

// Keras 3.16 drops it after each recurrent layer and wrapper.
inline Value* mask_passed_on(const Call& call, Value* mask) {
  return call.release().at_least(3, 16) ? nullptr : mask;
}

// [a, b, ...] as [a * b, ...].
Value* merge_first_axes(const Emitter& emitter, Value* x);
// The reverse, with the first two sizes of `like`.
Value* split_first_axis(const Emitter& emitter, Value* x, Value* like);

// What a masked step gives as its output. Its states stay as they were.
enum class MaskedOutput : std::uint8_t { kZeros, kPrevious, kState };

struct Steps {
  Value* outputs;  // [steps, batch, ...]
  States states;
};
// `x` is [steps, batch, ...], and `mask` is [steps, batch] or null.
Steps run_steps(const Call& call, const Cell& cell, Value* x, Value* mask, const States& initial,
                MaskedOutput masked_output);

// Zeros for a step of this cell on `x`, which is as above.
Value* zero_state(const Call& call, std::int64_t units, Value* x);

}  // namespace fuseline::keras

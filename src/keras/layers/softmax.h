#pragma once

#include "keras/call.h"

namespace fuseline::keras {

// Over all of `axes` together.
Value* softmax(const Emitter& emit, Value* x, const Ints& axes);
Value* log_sum_exp(const Emitter& emit, Value* x, const Ints& axes, bool keep_dims);

// How a mask hides scores from a softmax. They differ only where a whole row is hidden.
enum class Hiding : std::uint8_t {
  kPenalty,  // Subtracts 1e9, which rounds most of the scores' differences away.
  kFill,     // The row's weights are equal.
  kClear,    // The row's weights are zero.
};

// That of the Softmax layer.
Hiding softmax_hiding(const Release& release);
// `mask` is broadcast to `x`, and may be null.
Value* masked_softmax(const Emitter& emit, Value* x, const Ints& axes, Value* mask, Hiding hiding);

}  // namespace fuseline::keras

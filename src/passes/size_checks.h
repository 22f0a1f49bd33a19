#pragma once

#include <cstdint>

#include "graph/builder.h"

namespace fuseline::passes {

enum class Broadcast : std::uint8_t { kRefused, kAllowed };

// Asserts what the saved ops checked in passing, where it cannot be proved: that `tensor` has the
// batch of `model`, or of 1 if allowed. Each is a matrix or a time-major sequence of them.
void expect_same_batch(const ir::Builder& builder, ir::Operand tensor, ir::Operand model,
                       Broadcast broadcast);

// The same for an axis that a concatenation checked.
void expect_same_size(const ir::Builder& builder, ir::Operand tensor, ir::Operand model, int axis);

}  // namespace fuseline::passes

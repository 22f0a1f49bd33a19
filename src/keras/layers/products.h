#pragma once

#include <string>

#include "keras/emitter.h"

namespace fuseline::keras {

// `count` letters for the axes of an einsum equation, from the letter at position `first`.
std::string axis_letters(int first, int count);

// Sums the products along each pair of axes. The first `batch_rank` axes of the two go together.
// The result has those, and then the other axes of `a` and of `b`.
Value* contract(const Emitter& emit, Value* a, const Ints& a_axes, Value* b, const Ints& b_axes,
                int batch_rank = 0);

}  // namespace fuseline::keras

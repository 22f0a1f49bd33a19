#pragma once

#include <vector>

#include "keras/emitter.h"

namespace fuseline::keras {

// Tensors and literals as tensors of one dtype, by Keras 3's rules: floats win over integers, those
// over bools, and a wider type over a narrower one. A literal has a kind but no width. Wherever
// TensorFlow takes such operands at all, it gives them the same dtype.
std::vector<Value*> promote(const Emitter& emit, const std::vector<Datum>& operands);

}  // namespace fuseline::keras

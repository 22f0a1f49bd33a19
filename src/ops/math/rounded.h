#pragma once

#include "core/visit.h"

namespace fuseline::ops {

template <typename T>
Widened<T> as_wide(T value) {
  return static_cast<Widened<T>>(value);
}

// What a T keeps of a step's result. TensorFlow rounds 16-bit floats after each step, which shows
// wherever the next one is a floor, a ceiling or a comparison.
template <typename T>
Widened<T> rounded(Widened<T> value) {
  return as_wide(static_cast<T>(value));
}

}  // namespace fuseline::ops

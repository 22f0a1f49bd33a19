#pragma once

#include <cstdint>

namespace fuseline::kernels {

// The activation of DIN, with one of each number for each column:
//
//   p = sigmoid(x * scale + shift)
//   y = p * x + alpha * (1 - p) * x
struct Dice {
  std::int64_t columns;
  const float* scale;
  const float* shift;
  const float* alpha;
};

// For rows that lie one after another. y may be x itself.
void apply_dice(const Dice& dice, std::int64_t rows, const float* x, float* y);

}  // namespace fuseline::kernels

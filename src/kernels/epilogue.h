#pragma once

#include <cstdint>

#include "kernels/activation.h"
#include "kernels/matrix.h"

namespace fuseline::kernels {

// What becomes of a product's sums on their way to memory. Each part is optional.
//
//   c[r, n] = activation(sums[r, n] * scale[n] + bias[r, n]) + residual[r, n]
struct Epilogue {
  const float* scale = nullptr;
  ConstRows bias{};  // Usually one row, with stride 0.
  Activation activation = Activation::kLinear;
  float alpha = 0;
  ConstRows residual{};

  // For the sums below and to the right of this one.
  Epilogue from(std::int64_t row, std::int64_t column = 0) const {
    return {scale == nullptr ? nullptr : scale + column, bias.from(row, column), activation, alpha,
            residual.from(row, column)};
  }
};

// `sums` may be c itself.
using EpilogueKernel = void (*)(const Epilogue& epilogue, ConstRows sums, std::int64_t rows,
                                std::int64_t columns, MutableRows c);

// This CPU's kernel for the epilogues that have this activation.
EpilogueKernel epilogue_kernel(Activation activation);

// Applies an activation in place.
inline void activate(Activation activation, float* values, std::int64_t count) {
  epilogue_kernel(activation)({.activation = activation}, {values, 0}, 1, count, {values, 0});
}

}  // namespace fuseline::kernels

#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "kernels/matmul.h"
#include "ops/linalg/dense.h"
#include "ops/op.h"

// A dense layer over rows that are first copied side by side, a block at a time.
namespace fuseline::ops {

// Whether the layer's mask, its last operand, skips enough of `y` to repay the copying.
bool is_mask_worth_using(const Call& call, const DenseOptions& options, const Tensor& y,
                         std::int64_t depth);

// Writes the input of each of `rows`, and what is to be added to its product.
using GatherRows = std::function<void(std::span<const std::int64_t> rows,
                                      kernels::MutableRows inputs, kernels::MutableRows terms)>;

// Fills `y`, which must not be empty. The rows that the mask skips become zeros. The terms stand
// in for the bias of `epilogue`.
void multiply_gathered(const Call& call, const DenseOptions& options, const GatherRows& gather,
                       const kernels::PackedWeights& w, const kernels::Epilogue& epilogue,
                       Tensor& y);

}  // namespace fuseline::ops

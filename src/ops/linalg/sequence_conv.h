#pragma once

#include "kernels/packed_weights.h"
#include "ops/linalg/conv_window.h"

// Float32 convolutions over one axis, as in text CNNs, which need no copy of each patch.
namespace fuseline::ops {

// Fills `output` and returns true, unless products of patches would be as fast. No operand is
// empty, the channels are last, and `filter` has one group.
bool try_convolve_sequences(const Context& context, const Tensor& input, const ConvWindow& window,
                            const kernels::PackedWeights& filter, Tensor& output);

}  // namespace fuseline::ops

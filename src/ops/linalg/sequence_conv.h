#pragma once

#include "ops/linalg/conv_window.h"
#include "ops/linalg/product_operand.h"

// Float32 convolutions over one axis, as in text CNNs, which need no copy of each patch.
namespace fuseline::ops {

// Fills `output` and returns true, unless products of patches would be as fast. No operand is
// empty, the channels are last, and `filter` has one group. If the output `feeds_rounding` to 8
// bits, not even its last bits may depend on the other sequences.
bool try_convolve_sequences(const Context& context, const Tensor& input, const ConvWindow& window,
                            ProductWeights filter, bool feeds_rounding, Tensor& output);

}  // namespace fuseline::ops

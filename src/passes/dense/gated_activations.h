#pragma once

#include "passes/rewriter.h"

namespace fuseline::passes {

// A rule for Mul and RealDiv. Gives a Dense the Swish or the GELU, exact or by tanh, that ends in
// `root`, however its factors are grouped.
bool absorb_gated_activation(ir::Node& root, Rewriter& rewriter);

}  // namespace fuseline::passes

#pragma once

#include <cstdint>

#include "passes/rewriter.h"

namespace fuseline::passes::simplify {

// No pass transposes a constant matrix with more elements. It is likely an index of candidates, or
// an embedding table that is tied to the output layer, and the copy would stay beside it.
inline constexpr std::int64_t kLargestTransposed = std::int64_t{1} << 20U;

// Products that multiply by the Transpose of such a matrix read the matrix itself.
bool leave_transposing_to_products(ir::Node& transpose, Rewriter& rewriter);

}  // namespace fuseline::passes::simplify

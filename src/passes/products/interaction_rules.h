#pragma once

#include "passes/rewriter.h"

// The rules of FeatureInteractionPass.
namespace fuseline::passes {

// DLRM's dot interaction: some entries of x x', picked by constant indices or by a triangular mask.
bool fuse_gathered_dots(ir::Node& gather, Rewriter& rewriter);
bool fuse_masked_dots(ir::Node& reshape, Rewriter& rewriter);

// FiBiNET's bilinear interaction: a concatenation of (x_i w_ij) * x_j over pairs of fields.
bool fuse_bilinear_pairs(ir::Node& concat, Rewriter& rewriter);

}  // namespace fuseline::passes

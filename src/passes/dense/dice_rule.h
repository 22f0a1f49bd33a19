#pragma once

#include "passes/rewriter.h"

namespace fuseline::passes {

// A rule for AddV2. alpha * (1 - p) * x + p * x, where p is the sigmoid of x after a batch
// normalisation, becomes one Dice.
bool fuse_dice(ir::Node& root, Rewriter& rewriter);

}  // namespace fuseline::passes

#pragma once

#include "passes/rewriter.h"

namespace fuseline::passes::ragged {

// For a RaggedGather that ends tf.concat of ragged matrices along their rows.
bool fuse_ragged_concat(ir::Node& gather, Rewriter& rewriter);

}  // namespace fuseline::passes::ragged

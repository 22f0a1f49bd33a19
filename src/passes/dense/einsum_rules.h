#pragma once

#include "passes/rewriter.h"

namespace fuseline::passes {

// `value` with its first `kept` axes as they are, and these sizes after them.
ir::Operand regrouped(Rewriter& rewriter, ir::Operand value, int kept, const Shape& sizes);

// An Einsum that multiplies the last axes of its input by constant weights becomes a matrix product
// between reshapes.
bool lower_einsum_to_product(ir::Node& root, Rewriter& rewriter);

// A bias or an activation that follows the second of those reshapes moves in front of it,
// where the layer can take it in.
bool move_step_before_reshape(ir::Node& root, Rewriter& rewriter);

}  // namespace fuseline::passes

#pragma once

#include "graph/graph.h"
#include "passes/simplify/reshapes.h"
#include "passes/simplify/size_products.h"

// The small idioms that lookups are written in. Each gives null, or false, for anything else.
namespace fuseline::passes::embedding {

using simplify::before_reshapes;
using simplify::first_size_in;
using simplify::Size;
using simplify::Sizes;
using simplify::sizes_in;

// The earliest vector that `value` is a reshape of, which may be itself.
ir::Operand as_vector(ir::Operand value);

// The 16-bit floats that `value` is the float32 form of.
ir::Operand before_widening(ir::Operand value);

// The vector that `value` holds along its first axis, with rank - 1 axes of size 1 after it.
ir::Operand as_column(ir::Operand value, int rank);
// The matrix in matrix[:, 0].
ir::Operand as_first_column(ir::Operand value);
// The vector in the list of positions at which it is true.
ir::Operand as_true_positions(ir::Operand value);

// Whether `value` is one less than the length of `vector`.
bool is_last_position_in(ir::Operand value, const ir::Value* vector);
// Whether `value` is vector[:-1], for a vector of open length.
bool is_all_but_last_of(ir::Operand value, const ir::Value* vector);

bool gives_sizes(const ir::Node& node);
bool is_filled_with(ir::Operand value, double number);

}  // namespace fuseline::passes::embedding

#pragma once

#include <vector>

#include "graph/graph.h"

// What can be proved about the number of steps that a loop takes.
namespace fuseline::passes {

// An integer scalar's value or symbol.
ir::Dim scalar_dim(const ir::Value* scalar);
bool provably_same_scalar(const ir::Value* a, const ir::Value* b);

// Whether `indices` is 0, 1, ..., count - 1.
bool counts_up_to(const ir::Value* indices, ir::Dim count);

// The scalars that `steps` is the least of, without those that can never be below another.
ir::Operands step_bounds(const ir::Operands& steps);

bool is_at_most(const ir::Value* bound, ir::Dim rows);
// Whether a loop takes exactly `rows` steps.
bool runs_to_end(ir::Operand steps, ir::Dim rows);
// Whether it takes at most `rows` steps, and stops sooner only once it has passed every length.
bool runs_past_lengths(ir::Operand steps, ir::Dim rows, const ir::Value* lengths);

}  // namespace fuseline::passes

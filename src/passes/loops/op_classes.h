#pragma once

#include "graph/graph.h"

// Kinds of node, as far as moving them across a loop's steps is concerned.
namespace fuseline::passes {

// Elementwise under broadcasting, and no element can make it fail.
bool is_total_elementwise(const ir::Node& node);

// Whether a constant axis operand names the last axis of a tensor of this rank.
bool is_last_axis(const ir::Value* axis, int rank);

}  // namespace fuseline::passes

#pragma once

#include <optional>

#include "graph/graph.h"

// The axes that a node works on, counted from the front.
namespace fuseline::passes {

// Of a Pack, Unpack, ConcatV2, Split or SplitV. Absent unless it is known and in range.
std::optional<int> working_axis(const ir::Node& node);

// Whether a constant axis operand names the last axis of a tensor of this rank.
bool is_last_axis(ir::Operand axis, int rank);

// How many axes a constant operand names, if they are the last ones, and otherwise 0.
int trailing_axis_count(ir::Operand axes, int rank);

}  // namespace fuseline::passes

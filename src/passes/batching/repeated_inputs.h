#pragma once

#include <vector>

#include "graph/graph.h"

namespace fuseline::passes::batching {

// The inputs that the graph seems to take as one row, such as a user's: it repeats what it makes of
// them as often as another input has rows. This is a guess, for a call's shapes to confirm.
std::vector<int> repeated_inputs(const ir::Graph& graph);

}  // namespace fuseline::passes::batching

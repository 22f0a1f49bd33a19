#pragma once

#include "graph/graph.h"
#include "ops/axis_map.h"

namespace fuseline::ir {

using ops::AxisMap;

// For the types that the node has now. It lasts until they change.
AxisMap axis_map_of(const Node& node);

// Whether its results depend on the shapes of its operands, but not on the elements.
bool reads_only_shape(const Node& node);

}  // namespace fuseline::ir

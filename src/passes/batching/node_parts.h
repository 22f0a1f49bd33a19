#pragma once

#include <span>
#include <vector>

#include "graph/axes.h"

namespace fuseline::passes::batching {

// Positions among the values that a node reads, and among its outputs.
struct NodePart {
  std::vector<int> reads;
  std::vector<int> results;
};

// Groups what a node reads and the outputs that are used, so that no two groups have a label of the
// axis map or a value in common. Each can then be cut into rows by itself. `reads` starts with the
// operands, and has null for those that every group may have whole.
std::vector<NodePart> independent_parts(const ir::Node& node, const ops::AxisMap& map,
                                        std::span<const ir::Value* const> reads);

}  // namespace fuseline::passes::batching

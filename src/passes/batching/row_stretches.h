#pragma once

#include <span>
#include <vector>

#include "graph/row_plan.h"
#include "passes/batching/analysis.h"

namespace fuseline::passes::batching {

// The runs of `steps`, which are the nodes of `root` but its constants, that can be run on some
// rows at a time, and pass large enough values to each other to gain from it.
std::vector<ir::RowStretch> find_stretches(const ir::Region& root, std::span<ir::Node* const> steps,
                                           const Analysis& analysis);

}  // namespace fuseline::passes::batching

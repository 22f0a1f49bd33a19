#pragma once

#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "graph/row_plan.h"

namespace fuseline::passes {

// Under this name, a plan's stretches can be left out like a pass.
inline constexpr std::string_view kRowBlocksPass = "RowBlocksPass";

// One plan for each way in which the inputs may be expected to hold a batch. `whole_inputs` flags
// those that are known to have no row for each example, such as the parts of a sparse tensor.
std::vector<ir::RowPlan> plan_rows(const ir::Graph& graph,
                                   const std::vector<bool>& whole_inputs = {});

}  // namespace fuseline::passes

#pragma once

#include "graph/graph.h"

namespace fuseline::passes {

// Elementwise under broadcasting, and no element can make it fail.
bool is_total_elementwise(const ir::Node& node);

}  // namespace fuseline::passes

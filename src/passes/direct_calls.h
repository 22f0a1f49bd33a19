#pragma once

#include <string>
#include <string_view>

#include "graph/graph.h"

namespace fuseline::passes {

// A traced function may call a fused op itself. Gives each such node the record that the op's pass
// would have left, so that reports and later rules see no difference.
inline void record_direct_calls(ir::Graph& graph, ir::OpId op, std::string_view pass_name) {
  for (ir::Node* node : graph.root().all_nodes()) {
    if (!node->is(op) || !node->notes().fusions.empty()) continue;
    node->notes().fusions.push_back({.pass_name = std::string(pass_name),
                                     .op = std::string(op.name()),
                                     .scope = std::string(node->name()),
                                     .replaced = 1});
  }
}

}  // namespace fuseline::passes

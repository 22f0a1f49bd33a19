#pragma once

#include <string_view>

#include "graph/graph.h"

// The passes that fuse products other than dense layers. They run after those have been formed.
namespace fuseline::passes {

inline constexpr std::string_view kRetrievalPass = "ScopeRetrievalPass";

// A product of queries with candidates, of which only the top k are read, becomes a TopKProduct.
bool fuse_retrieval(ir::Graph& graph);

// The ways in which rankers multiply their fields with each other become one op each.
bool fuse_interactions(ir::Graph& graph);

}  // namespace fuseline::passes

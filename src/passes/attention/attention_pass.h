#pragma once

#include <string_view>

#include "graph/graph.h"

namespace fuseline::passes {

inline constexpr std::string_view kAttentionPass = "ScopeAttentionPass";

// Turns softmax(query key') value, with its masks and the axes of its heads, into Attention. Then
// computes only the queries that something reads.
bool fuse_attention(ir::Graph& graph);

}  // namespace fuseline::passes

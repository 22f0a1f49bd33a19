#pragma once

#include <string_view>

#include "graph/graph.h"

namespace fuseline::passes {

inline constexpr std::string_view kEmbeddingGroupPass = "EmbeddingGroupPass";

// Turns a concatenation, a stack or a sum that several EmbeddingBags or one-id lookups feed, and
// those lookups, into one EmbeddingBagGroup.
bool group_embedding_bags(ir::Graph& graph);

}  // namespace fuseline::passes

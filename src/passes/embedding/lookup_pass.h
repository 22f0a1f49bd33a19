#pragma once

#include <string_view>

#include "graph/graph.h"

namespace fuseline::passes {

inline constexpr std::string_view kEmbeddingLookupPass = "ScopeEmbeddingLookupPass";

// Turns each embedding_lookup_sparse, plain or safe, and each sum or mean over the rows of padded
// ids into one EmbeddingBag. Expects a graph that has been canonicalised and simplified.
bool fuse_embedding_lookups(ir::Graph& graph);

}  // namespace fuseline::passes

#pragma once

#include <string_view>

#include "graph/graph.h"

namespace fuseline::passes {

inline constexpr std::string_view kOneHotProductPass = "OneHotProductPass";

// Where a product's input is one-hot or multi-hot vectors, alone or concatenated with others, sums
// the rows of the weights that they name. Each vector becomes an EmbeddingBag over its own rows.
bool fuse_one_hot_products(ir::Graph& graph);

}  // namespace fuseline::passes

#pragma once

#include "graph/graph.h"

namespace fuseline::passes::embedding {

// If `node` pools the rows of padded ids, under a mask or weights or neither, puts an EmbeddingBag
// in its place. Gives a near miss its reason. Returns whether the graph changed.
bool fuse_padded_lookup(ir::Node& node);

}  // namespace fuseline::passes::embedding

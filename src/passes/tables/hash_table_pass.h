#pragma once

#include "graph/graph.h"

namespace fuseline::passes {

// Turns each lookup in a hash table of vectors into a search for the keys' rows and a gather of
// those. The embedding passes then take the gather like any other.
bool gather_from_hash_tables(ir::Graph& graph);

}  // namespace fuseline::passes

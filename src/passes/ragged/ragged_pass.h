#pragma once

#include "graph/graph.h"

namespace fuseline::passes {

// Where an op of the graph made row splits, as a tokenizer does: drops the checks on them, and
// makes one op each of row lengths, x[:, a:b] and concatenation. The batching proof can follow
// those.
bool simplify_ragged_rows(ir::Graph& graph);

}  // namespace fuseline::passes

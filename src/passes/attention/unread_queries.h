#pragma once

#include "graph/graph.h"

namespace fuseline::passes::attention {

// Where only some positions of a transformer's output are read, picks them in front of its last
// Attention instead. The layers from the query onwards then run on those alone.
bool drop_unread_queries(ir::Graph& graph);

}  // namespace fuseline::passes::attention

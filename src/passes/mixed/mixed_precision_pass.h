#pragma once

#include "graph/graph.h"

namespace fuseline::passes {

// The float16 and bfloat16 arithmetic that leads to products, or follows them, becomes float32. The
// other passes then see an ordinary model. plan.h says what stays in 16 bits.
bool widen_halves(ir::Graph& graph);

}  // namespace fuseline::passes

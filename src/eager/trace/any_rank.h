#pragma once

#include <memory>

#include "eager/trace/tracing.h"
#include "graph/graph.h"

namespace fuseline::eager {

// As trace_graph(), but a rank may be unknown if `body` records the same ops whatever it is, as an
// elementwise function does. To tell, `body` is traced for each of the usual ranks.
std::unique_ptr<ir::Graph> trace_for_any_rank(const ir::Types& arguments,
                                              const TensorFunction& body);

}  // namespace fuseline::eager

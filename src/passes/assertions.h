#pragma once

#include "graph/graph.h"

// TensorFlow may put an assertion in a branch on its own condition, to spare a GPU the copies.
namespace fuseline::passes {

// The Assert that `node` is, or that is all it does, in a branch that is taken only to fail.
const ir::Node* assertion_of(const ir::Node& node);

// Whether a call that runs `region` fails unless all of `condition` holds.
bool is_asserted(const ir::Value& condition, const ir::Region* region);

}  // namespace fuseline::passes

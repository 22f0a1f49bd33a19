#pragma once

#include "graph/graph.h"

namespace fuseline::passes {

// A node that refuses its operands whatever is fed, such as a Split whose axis is a vector. Null if
// there is none outside the branches, where one may well lie unused.
//
// TensorFlow builds no such graph, so only a damaged file has one. Rules read an axis or a slice
// without repeating the op's checks, and could replace the refusal by an answer.
ir::Node* find_invalid_node(const ir::Region& region);

}  // namespace fuseline::passes

#pragma once

#include "graph/graph.h"

// Values that only one node reads, which a rule may therefore swallow.
namespace fuseline::passes {

// Null unless `value` has exactly one use.
const ir::Use* sole_use(const ir::Value& value);
ir::Node* sole_reader(const ir::Value& value);

// The node that makes `value`, if it lies in the region of `reader` and `value` has no other use.
ir::Node* sole_producer(const ir::Value& value, const ir::Node& reader);
// The same, if it is an `op`.
ir::Node* sole_producer(const ir::Value& value, ops::OpId op, const ir::Node& reader);

}  // namespace fuseline::passes

#pragma once

#include <string_view>

#include "graph/graph.h"

// Which ops the portable part may hold: TensorFlow's, and a few of ours.
namespace fuseline::stored {

// With their defaults. Throws kUnimplemented for an op of ours that is not listed, or that has
// another attribute than those listed, unless that is as by default.
ir::Attrs attributes_to_store(const ir::Node& node);
// For a name in a file. Throws kUnimplemented.
ops::OpId stored_op(std::string_view name);

}  // namespace fuseline::stored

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
// Throws kUnimplemented if a file gave the node an attribute that would not have been stored. To
// ignore one could give a wrong answer.
void expect_stored_attributes(const ir::Node& node, const ir::Attrs& given);

}  // namespace fuseline::stored

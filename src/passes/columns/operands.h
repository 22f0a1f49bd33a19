#pragma once

#include <cstdint>
#include <string_view>

#include "graph/graph.h"

// What the column rules ask about values.
namespace fuseline::passes::columns {

// Whether `value` is a feature as it came in: fed or parsed, and at most reshaped, padded or rid of
// its blanks.
bool is_feature(ir::Operand value);

// An attribute of a column op that has one column.
std::int64_t setting(const ir::Node& node, std::string_view name);

}  // namespace fuseline::passes::columns

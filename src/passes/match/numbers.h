#pragma once

#include <cstdint>
#include <optional>

#include "graph/graph.h"

// What a value is known to hold.
namespace fuseline::passes {

// The value of an integer constant of rank 0.
std::optional<std::int64_t> scalar_int(ir::Operand value);
// The value of a numeric constant of rank 0.
std::optional<double> scalar_number(ir::Operand value);
// The value of a numeric or bool constant of one element, whatever its rank.
std::optional<double> as_number(ir::Operand value);

// Whether an integer tensor is known to hold these sizes.
bool spells(ir::Operand value, const ir::Dims& sizes);

}  // namespace fuseline::passes

#pragma once

#include <cstdint>

#include "graph/pattern.h"

// Subscripts of a vector, as Python writes them.
namespace fuseline::passes {

// vector[0] or vector[-1]
ir::Pattern element(const ir::Pattern& vector, std::int64_t index);
// vector[1:]
ir::Pattern all_but_first(const ir::Pattern& vector);
// vector[:-1]
ir::Pattern all_but_last(const ir::Pattern& vector);
// vector[::step]
ir::Pattern every(const ir::Pattern& vector, const ir::Pattern& step);

}  // namespace fuseline::passes

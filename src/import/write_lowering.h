#pragma once

#include <string_view>
#include <vector>

#include "import/lowering.h"

// Writes as pure ops, from the value of a variable or table to its next value.
namespace fuseline::importer {

bool can_lower_write(std::string_view op);
// The operands and the results are those of a step that gives_next_value.
std::vector<ir::Value*> lower_write(const Lowering& write);

// A search of a table that is no constant, `find.array`. Inference cannot ask it for its shapes.
ir::Value* lower_find_in_state(const Lowering& find);

// A value like `saved` that each call draws anew.
ir::Value* draw_seed(const ir::Builder& builder, const Tensor& saved);

}  // namespace fuseline::importer

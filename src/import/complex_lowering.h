#pragma once

#include "import/lowering.h"

namespace fuseline::importer {

// For an op that is linear in each of its complex operands, and so can be spelled with the same op
// on their real and imaginary parts. Its weights are then packed, and it fuses, like any other.
// Null for other ops, and where the operands are real.
LowerFunction find_complex_lowering(std::string_view op, const ir::Operands& operands);

}  // namespace fuseline::importer

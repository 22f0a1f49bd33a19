#pragma once

#include "graph/builder.h"

namespace fuseline::passes {

// Refuses a number of steps, or a vector of them, that is outside x. Returns them as int64.
ir::Value* checked_steps(const ir::Builder& builder, ir::Operand steps, ir::Operand x,
                         int time_axis);

}  // namespace fuseline::passes

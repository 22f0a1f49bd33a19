#pragma once

#include "graph/row_plan.h"
#include "passes/batching/dependence.h"

namespace fuseline::passes::batching {

// A dependence as the runtime needs it, which has no symbols. Unknown if that cannot say it.
ir::RowLayout layout_of(const Dependence& value, const Symbols& symbols);

}  // namespace fuseline::passes::batching

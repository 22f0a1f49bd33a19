#pragma once

#include "graph/row_plan.h"
#include "passes/batching/dependence.h"

namespace fuseline::passes::batching {

// A dependence as the runtime needs it, which has no symbols. Unknown if that cannot say it.
ir::RowLayout layout_of(const Dependence& value, const Symbols& symbols);

// Whether it has sizes that may change with the number of equal rows, but not in proportion, as
// rows + 1 does. Its layout leaves those as they are, so they must be computed for the batch.
bool has_unscalable_sizes(const Dependence& value, const Symbols& symbols);

}  // namespace fuseline::passes::batching

#pragma once

#include "ops/tables/table.h"

// A write to a mutable table, as a function from one table to the next. The table that a model or a
// session holds never changes, so a call that fails has nothing to undo.
namespace fuseline::ops {

// The handle of a table of the same kind with only these entries. Of equal keys, the last counts.
Tensor table_of_entries(const Table& like, const Tensor& keys, const Tensor& values);

}  // namespace fuseline::ops

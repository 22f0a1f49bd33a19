#pragma once

#include <span>
#include <vector>

#include "records/arrow/array_builder.h"
#include "records/rows/answered_rows.h"

namespace fuseline::records {

// How deep the lists of each output go. Empty until some rows have shown that.
using ListDepths = std::vector<int>;

// A record batch with a column for each of `outputs`, which are the scorer's. The batches of one
// table share their `depths`, so that their types agree.
ExportedArray answer_table(std::span<const RowOutput> outputs, std::span<const AnsweredRows> runs,
                           ListDepths& depths);

}  // namespace fuseline::records

#pragma once

#include <cstdint>
#include <span>

#include "records/arrow/array_builder.h"
#include "records/rows/scorer.h"

namespace fuseline::records {

// The answers for a run of rows, none of which was refused.
struct AnsweredRows {
  std::int64_t count = 0;
  Answers answers;
};

// A record batch with a column for each of `outputs`, which are the scorer's.
ExportedArray answer_table(std::span<const RowOutput> outputs, std::span<const AnsweredRows> runs);

}  // namespace fuseline::records

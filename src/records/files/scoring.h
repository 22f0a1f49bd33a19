#pragma once

#include "records/files/row_file.h"
#include "records/output/writer.h"

namespace fuseline::records {

// The functions are called in the order of the rows, by one thread at a time.
struct ScoringOptions {
  int threads = 1;
  // Told of each bad row, as FILE:LINE and the cause. Without it, the first one is thrown.
  std::function<void(const Error& error)> skip_bad_row{};
  std::function<void(std::int64_t rows_written, std::optional<double> share_read)> on_progress{};
};

// Gives `writer` an answer for each row of the file, in order, and says how many there were. Each
// thread holds one chunk of rows at a time, so memory does not grow with the file. If the model
// writes state, the rows are the calls of one stream, or of one for each value of the stream
// column.
std::int64_t score_rows(RowFile& file, const Scorer& scorer, RowWriter& writer,
                        const ScoringOptions& options);

}  // namespace fuseline::records

#include "records/files/batches.h"

#include <algorithm>

#include "records/files/row_file.h"
#include "records/files/shards.h"
#include "records/rows/batch.h"
#include "records/rows/grouping.h"
#include "records/rows/scorer.h"

namespace fuseline::records {
namespace {

// A batch's error does not say which of its rows is at fault, but running them apart does.
Error placed_refusal(const Error& error, const Model& model, const ParsedRows& parsed,
                     std::span<const std::int64_t> group) {
  if (is_fault_of_rows(error)) {
    const Answers answers = Scorer(model).score(parsed.rows);
    for (const auto& [row, cause] : answers.refusals()) {
      if (std::ranges::binary_search(group, row))
        return placed(cause, parsed.clues.file, parsed.lines[row]);
    }
  }
  return placed({error.code(), fmt::format("in the batch that starts here: {}", error.what())},
                parsed.clues.file, parsed.lines[group[0]]);
}

}  // namespace

void for_each_batch(const Model& model, ReadOptions options, std::int64_t most_rows,
                    const std::function<bool(const TensorMap& inputs, std::int64_t rows)>& take) {
  options.paths = files_in(options.paths);
  RowFile file(model, options, InputFile::open(options.paths[0], options));
  if (const TensorMap* tensors = file.tensors()) {
    try {
      take(*tensors, 0);
    } catch (const Error& error) {
      rethrow_at(error, name_of_input(options.paths));
    }
    return;
  }
  while (const std::optional<Chunk> chunk = file.read(most_rows)) {
    const ParsedRows parsed = file.parse(*chunk);
    file.report(parsed);
    for (const std::vector<std::int64_t>& group : groups_of(parsed.rows)) {
      try {
        if (!take(batch_of(parsed.rows, group), std::ssize(group))) return;
      } catch (const Error& error) {
        throw placed_refusal(error, model, parsed, group);
      }
    }
  }
}

}  // namespace fuseline::records

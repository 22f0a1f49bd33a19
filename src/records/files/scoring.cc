#include "records/files/scoring.h"

#include <algorithm>
#include <future>
#include <system_error>
#include <thread>

#include "records/rows/streams.h"

namespace fuseline::records {
namespace {

// The first chunks are small, so that a short file still reaches every thread. They do not depend
// on the number of threads, and so nor does any answer.
constexpr std::int64_t kFirstChunkRows = 64;
constexpr std::int64_t kMostChunkRows = 1024;

Answers score_streams(const RowFile& file, const ParsedRows& parsed, const Scorer& scorer,
                      Streams& streams, int threads) {
  std::vector<std::optional<std::string>> keys(parsed.rows.size());
  for (std::int64_t row = 0; row < parsed.rows.size(); ++row)
    keys[row] = file.stream_key(parsed, row);
  return scorer.score(parsed.rows, keys, streams, threads);
}

void add_to_slices(const RowBatch& batch, std::int64_t line, std::vector<KeptSlice>& slices) {
  const std::int64_t row = line - batch.first_line;
  if (slices.back().first + slices.back().count != row)
    slices.push_back({batch.columns.kept, row, 0});
  ++slices.back().count;
}

// The rows that have answers, which take their kept cells along. Refusals join the bad rows.
OutputRows answered_rows(const RowFile& file, const Chunk& chunk, ParsedRows& parsed,
                         Answers answers, std::size_t outputs) {
  for (const auto& [row, error] : answers.refusals())
    parsed.bad_rows.emplace(parsed.lines[row], error);
  OutputRows rows;
  rows.kept.reserve(parsed.kept.size());
  const bool has_slices = chunk.batch && chunk.batch->columns.kept;
  // Even a slice of no rows shows the columns' types.
  if (has_slices) rows.slices.push_back({chunk.batch->columns.kept, 0, 0});
  for (std::int64_t row = 0; row < parsed.rows.size(); ++row) {
    if (!answers.has(row)) continue;
    if (has_slices) {
      add_to_slices(*chunk.batch, parsed.lines[row], rows.slices);
    } else {
      std::ranges::move(file.kept_cells(parsed, row), std::back_inserter(rows.kept));
    }
  }
  rows.answered = AnsweredRows::of(std::move(answers), parsed.rows.size(), outputs);
  return rows;
}

// The exception that is being handled, unless an earlier chunk fails too.
std::exception_ptr first_fault(const std::shared_future<std::int64_t>& before) try {
  before.get();
  throw;
} catch (...) {
  return std::current_exception();
}

}  // namespace

std::int64_t score_rows(RowFile& file, const Scorer& scorer, RowWriter& writer,
                        const ScoringOptions& options) {
  std::optional<Streams> streams;
  if (scorer.model().stateful()) streams.emplace(scorer.model());
  std::mutex reading;
  std::int64_t chunks_read = 0;
  // Each chunk waits for the one before it, which hands on the count of rows written, or a fault.
  std::future<std::int64_t> last =
      std::async(std::launch::deferred, [] { return std::int64_t{0}; });
  const auto work = [&] {
    for (;;) {
      std::promise<std::int64_t> written;
      std::unique_lock lock(reading);
      const std::shared_future before = std::exchange(last, written.get_future()).share();
      try {
        const auto chunk =
            file.read(std::min(kFirstChunkRows * (1 + chunks_read++ / 2), kMostChunkRows));
        lock.unlock();
        if (!chunk) return written.set_value(before.get());
        ParsedRows parsed = file.parse(*chunk);
        if (streams) before.get();  // Its streams go on from there.
        Answers answers = streams ? score_streams(file, parsed, scorer, *streams, options.threads)
                                  : scorer.score(parsed.rows);
        OutputRows output =
            answered_rows(file, *chunk, parsed, std::move(answers), scorer.outputs().size());
        writer.prepare(output);
        const std::int64_t rows = before.get() + output.answered.count;
        file.report(parsed, options.skip_bad_row);
        writer.write(output);
        if (options.on_progress) options.on_progress(rows, chunk->share_read);
        written.set_value(rows);
      } catch (...) {
        return written.set_exception(first_fault(before));
      }
    }
  };
  std::vector<std::jthread> helpers;
  try {
    while (std::ssize(helpers) + 1 < options.threads) helpers.emplace_back(work);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do.
  }
  work();
  helpers.clear();
  return last.get();
}

}  // namespace fuseline::records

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

// Appends the answers as the writer encodes them, and counts them. Refusals join the bad rows.
std::int64_t encode_answers(const RowFile& file, ParsedRows& parsed, const Answers& answers,
                            std::size_t outputs, const RowWriter& writer, std::string& encoded) {
  for (const auto& [row, error] : answers.refusals())
    parsed.bad_rows.emplace(parsed.lines[row], error);
  std::vector<Answer> of_row(outputs);
  for (std::int64_t row = 0; row < parsed.rows.size(); ++row) {
    if (!answers.has(row)) continue;
    for (int i = 0; i < of_row.size(); ++i) of_row[i] = answers.at(row, i);
    writer.encode({file.kept_cells(parsed, row), of_row}, encoded);
  }
  return parsed.rows.size() - std::ssize(answers.refusals());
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
        const Answers answers = streams
                                    ? score_streams(file, parsed, scorer, *streams, options.threads)
                                    : scorer.score(parsed.rows);
        std::string encoded;
        std::int64_t rows =
            encode_answers(file, parsed, answers, scorer.outputs().size(), writer, encoded);
        rows += before.get();
        file.report(parsed, options.skip_bad_row);
        writer.write(encoded);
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

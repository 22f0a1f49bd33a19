#include "records/files/scoring.h"

#include <algorithm>
#include <future>
#include <system_error>
#include <thread>

namespace fuseline::records {
namespace {

// The first chunks are small, so that a short file still reaches every thread. They do not depend
// on the number of threads, and so nor does any answer.
constexpr std::int64_t kFirstChunkRows = 64;
constexpr std::int64_t kMostChunkRows = 1024;

// Appends the answers as the writer encodes them, and counts them. Refusals join the bad rows.
std::int64_t score(ParsedRows& parsed, const Scorer& scorer, const RowWriter& writer,
                   std::string& encoded) {
  const Answers answers = scorer.score(parsed.rows);
  for (const auto& [row, error] : answers.refusals())
    parsed.bad_rows.emplace(parsed.lines[row], error);
  std::vector<Answer> of_row(scorer.outputs().size());
  for (std::int64_t row = 0; row < parsed.rows.size(); ++row) {
    if (!answers.has(row)) continue;
    for (int i = 0; i < of_row.size(); ++i) of_row[i] = answers.at(row, i);
    const std::size_t kept_each = parsed.kept.size() / parsed.rows.size();
    writer.encode({std::span(parsed.kept).subspan(row * kept_each, kept_each), of_row}, encoded);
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
        std::string encoded;
        std::int64_t rows = score(parsed, scorer, writer, encoded);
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

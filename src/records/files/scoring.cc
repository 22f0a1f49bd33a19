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

struct ScoredChunk {
  Findings findings{};
  std::string encoded{};
  std::int64_t rows = 0;
};

ScoredChunk score(ParsedRows parsed, const Scorer& scorer, const RowWriter& writer) {
  const Answers answers = scorer.score(parsed.rows);
  ScoredChunk scored{std::move(parsed.findings)};
  for (const auto& [row, error] : answers.refusals())
    scored.findings.bad_rows.emplace(parsed.lines[row], error);
  std::vector<Answer> of_row(scorer.outputs().size());
  for (std::int64_t row = 0; row < parsed.rows.size(); ++row) {
    if (!answers.has(row)) continue;
    for (int i = 0; i < of_row.size(); ++i) of_row[i] = answers.at(row, i);
    const std::size_t kept_each = parsed.kept.size() / parsed.rows.size();
    writer.encode({std::span(parsed.kept).subspan(row * kept_each, kept_each), of_row},
                  scored.encoded);
    ++scored.rows;
  }
  return scored;
}

}  // namespace

std::int64_t score_rows(RowFile& file, const Scorer& scorer, RowWriter& writer,
                        const ScoringOptions& options) {
  std::mutex reading;
  std::int64_t chunks_read = 0;
  // Each chunk waits for the one before it, which hands on the count of rows written, or a fault.
  std::future<std::int64_t> last =
      std::async(std::launch::deferred, [] { return std::int64_t{0}; });
  const auto take_chunk = [&] {
    std::promise<std::int64_t> written;
    std::unique_lock lock(reading);
    const std::shared_future before = std::exchange(last, written.get_future()).share();
    std::optional<Chunk> chunk;
    ScoredChunk scored;
    try {
      chunk = file.read(std::min(kFirstChunkRows * (1 + chunks_read++ / 2), kMostChunkRows));
      lock.unlock();
      if (chunk) scored = score(file.parse(*chunk), scorer, writer);
    } catch (...) {
      scored.findings.fault = std::current_exception();
    }
    try {
      const std::int64_t rows = before.get() + scored.rows;
      file.report(scored.findings, options.skip_bad_row);
      writer.write(scored.encoded);
      if (chunk && options.on_progress) options.on_progress(rows, chunk->share_read);
      written.set_value(rows);
      return chunk.has_value();
    } catch (...) {
      written.set_exception(std::current_exception());
      return false;
    }
  };
  const auto work = [&] {
    while (take_chunk()) {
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

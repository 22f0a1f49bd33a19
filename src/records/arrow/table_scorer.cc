#include "records/arrow/table_scorer.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <utility>

#include "core/check.h"
#include "core/interruptible_tasks.h"
#include "core/interruption.h"
#include "records/arrow/cell_reader.h"
#include "records/examples/from_json.h"
#include "records/rows/documents.h"
#include "records/rows/streams.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

constexpr std::int64_t kRowsInRun = 1024;

const Field& stream_key_field() {
  static const Field field{.name = "stream",
                           .dtype = DType::kString,
                           .shape = std::vector<std::int64_t>(),
                           .is_optional = true};
  return field;
}

void check_stream(ArrowArrayStream& stream, int error_number) {
  if (error_number == 0) return;
  const char* cause = stream.get_last_error(&stream);
  fail(ErrorCode::kDataLoss, "the table could not be read: {}",
       cause != nullptr ? cause : std::strerror(error_number));
}

}  // namespace

// One table, cut into runs of rows without regard to its own batches.
class TableScorer::Job {
 public:
  Job(const TableScorer& owner, ArrowArrayStream& table, TableProgress& progress)
      : owner_(owner), rows_before_(progress.rows) {
    Owned<ArrowSchema> type;
    check_stream(table, table.get_schema(&table, type.get()));
    FL_CHECK(std::string_view(type->format) == "+s" && type->n_children == owner.sources_.size(),
             "expected a table of {} columns, found {}", owner.sources_.size(), type->n_children);
    for (std::size_t i = 0; i < owner.sources_.size(); ++i) {
      try {
        readers_.emplace_back(*type->children[i]);
      } catch (const Error& error) {
        rethrow_at(error, fmt::format("column '{}'", owner.sources_[i].name));
      }
    }
    for (;;) {
      Interruption::poll_current();
      Owned<ArrowArray> batch;
      check_stream(table, table.get_next(&table, batch.get()));
      if (batch->release == nullptr) break;
      first_rows_.push_back(first_rows_.back() + batch->length);
      batches_.push_back(std::move(batch));
    }
    const std::int64_t row_count = first_rows_.back();
    if (owner.query_context_) query_starts_ = find_query_starts(progress.queries);
    while (run_starts_.back() < row_count) {
      const std::int64_t end = std::min(run_starts_.back() + kRowsInRun, row_count);
      run_starts_.push_back(query_starts_.empty() ? end
                                                  : *std::ranges::lower_bound(query_starts_, end));
    }
  }

  std::int64_t run_count() const { return std::ssize(run_starts_) - 1; }

  AnsweredRows score_run(std::int64_t run, MissingWords& words, Streams* streams,
                         int threads) const {
    const std::int64_t begin = run_starts_[run];
    const std::int64_t end = run_starts_[run + 1];
    Rows rows(owner_.schema_);
    std::vector<std::optional<std::string>> keys(streams != nullptr ? end - begin : 0, "");
    for (std::size_t i = 0; i < readers_.size(); ++i) {
      if (const int field = owner_.sources_[i].field; field != Schema::kNone) {
        read_column(i, begin, end, rows.column(field), words);
      } else {
        read_keys(i, begin, keys);
      }
    }
    rows.resize(end - begin);
    Answers answers = streams != nullptr      ? owner_.scorer_.score(rows, keys, *streams, threads)
                      : owner_.query_context_ ? score_queries(rows, begin)
                                              : owner_.scorer_.score(rows);
    if (!answers.refusals().empty()) {
      const Answers::Refusal& first = answers.refusals().front();
      rethrow_at(first.error, fmt::format("row {}", rows_before_ + begin + first.row));
    }
    return AnsweredRows::of(std::move(answers), end - begin, owner_.scorer_.outputs().size());
  }

 private:
  // The first row of each query, and then the count of all rows.
  std::vector<std::int64_t> find_query_starts(std::unordered_set<std::string>& seen) const {
    std::vector<std::int64_t> starts{0};
    if (owner_.sources_.back().field == Schema::kNone) {
      std::vector<std::optional<std::string>> keys(first_rows_.back());
      read_keys(owner_.sources_.size() - 1, 0, keys);
      const std::string& name = owner_.sources_.back().name;
      for (std::int64_t row = 0; row < std::ssize(keys); ++row) {
        FL_CHECK(keys[row], "row {}, column '{}': expected its query's key, found none",
                 rows_before_ + row, name);
        if (row > 0 && keys[row] == keys[row - 1]) continue;
        FL_CHECK(seen.insert(*keys[row]).second,
                 "row {}, column '{}': the rows of the query {} must lie next to each other; sort "
                 "the table by that column",
                 rows_before_ + row, name, excerpt(*keys[row]));
        if (row > 0) starts.push_back(row);
      }
    }
    starts.push_back(first_rows_.back());
    return starts;
  }

  Answers score_queries(const Rows& rows, std::int64_t begin) const {
    std::vector<std::int64_t> starts(std::ranges::lower_bound(query_starts_, begin),
                                     std::ranges::upper_bound(query_starts_, begin + rows.size()));
    for (std::int64_t& start : starts) start -= begin;
    return owner_.scorer_.score_queries(rows, starts, *owner_.query_context_);
  }

  void read_column(std::size_t source, std::int64_t begin, std::int64_t end, Column& column,
                   MissingWords& words) const {
    const CellReader::IsMissing is_missing = std::bind_front(&MissingWords::is_missing, &words);
    std::int64_t batch = std::ranges::upper_bound(first_rows_, begin) - first_rows_.begin() - 1;
    for (std::int64_t row = begin; row < end; ++row) {
      while (row == first_rows_[batch + 1]) ++batch;
      const ArrowArray& columns = *batches_[batch];
      try {
        readers_[source].read_cell(*columns.children[source],
                                   columns.offset + row - first_rows_[batch], is_missing, column);
      } catch (const Error& error) {
        rethrow_at(error, fmt::format("row {}, column '{}'", rows_before_ + row,
                                      owner_.sources_[source].name));
      }
    }
  }

  void read_keys(std::size_t source, std::int64_t begin,
                 std::vector<std::optional<std::string>>& keys) const {
    Column column(stream_key_field());
    MissingWords ignored;  // A word such as NA is a key like any other.
    try {
      read_column(source, begin, begin + std::ssize(keys), column, ignored);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kInvalidArgument) throw;
      fail(error.code(), "{}; to group rows by a column, make it text or integers, with no gaps",
           error.what());
    }
    for (std::int64_t row = 0; row < std::ssize(keys); ++row) {
      keys[row] = column.is_missing(row) ? "" : column.text(column.first_value(row));
      if (keys[row]->empty()) keys[row].reset();
    }
  }

  const TableScorer& owner_;
  std::int64_t rows_before_;
  std::vector<CellReader> readers_;
  std::vector<Owned<ArrowArray>> batches_;
  std::vector<std::int64_t> first_rows_{0};  // Of each batch, and then the count of all rows.
  std::vector<std::int64_t> run_starts_{0};  // Likewise. No run ends within a query.
  std::vector<std::int64_t> query_starts_;
};

TableScorer::TableScorer(Model model, std::span<const std::string> columns,
                         std::span<const std::string> deliberate, RunOptions options,
                         std::optional<TableStreams> streams,
                         const std::optional<TableQueries>& queries)
    : schema_(queries ? Schema::of_documents(model) : Schema::of(model, columns)),
      scorer_(std::move(model), std::move(options)),
      has_streams_(streams && scorer_.model().stateful()) {
  std::vector<std::string> names(columns.begin(), columns.end());
  if (queries) {
    FL_CHECK(takes_documents(scorer_.model()) && !streams,
             "context and group_by are for a model that takes lists of documents, and no stream");
    try {
      const Schema features = Schema::of_context(scorer_.model()).all_optional();
      query_context_ = JsonExamples(features).serialize(queries->context);
    } catch (const Error& error) {
      rethrow_at(error, "context");
    }
    for (std::string& key : JsonCells::keys_of(queries->context)) {
      const int field = schema_.find(key);
      if (field == Schema::kNone || schema_.fields()[field].kind == Field::Kind::kOtherFeature)
        names.push_back(std::move(key));
    }
  }
  ColumnMatch match = schema_.match(names, deliberate);
  for (int i = 0; i < columns.size(); ++i) {
    if (match.fields[i] != Schema::kNone) sources_.push_back({i, columns[i], match.fields[i]});
  }
  if (has_streams_ && streams->column) {
    sources_.push_back({*streams->column, columns[*streams->column], Schema::kNone});
  }
  FL_CHECK(!sources_.empty(), "expected columns that the model reads ({}), found {}",
           schema_.listed(), listed(columns));
  if (queries && queries->column)
    sources_.push_back({*queries->column, columns[*queries->column], Schema::kNone});
  note_ = std::move(match.note);
}

const Field& TableScorer::field_of(const Source& source) const {
  return source.field == Schema::kNone ? stream_key_field() : schema_.fields()[source.field];
}

std::vector<std::string> TableScorer::result_columns() const {
  std::vector<std::string> names;
  for (const RowOutput& output : scorer_.outputs()) names.push_back(output.key);
  return names;
}

ExportedArray TableScorer::score(ArrowArrayStream& table, TableProgress& progress, int threads,
                                 std::optional<double> timeout_seconds) const {
  const Job job(*this, table, progress);
  std::vector<AnsweredRows> runs(job.run_count());
  std::vector<MissingWords> words(job.run_count());
  std::shared_ptr<Streams>& streams = progress.streams;
  if (has_streams_ && !streams) streams = std::make_shared<Streams>(scorer_.model());
  try {
    // Streams go on from run to run, so the threads share each run instead.
    run_interruptible_tasks(job.run_count(), streams ? 1 : threads, timeout_seconds,
                            [&](std::int64_t run) {
                              runs[run] = job.score_run(run, words[run], streams.get(), threads);
                            });
  } catch (const SessionRequired&) {
    throw SessionRequired(
        "the model writes state, so a row's answer depends on the rows before it. Model.predict "
        "takes stream=True to score a table in order as one stream, or stream=COLUMN for a stream "
        "for each value of that column");
  }
  for (MissingWords& of_run : words) progress.words.add(std::move(of_run));
  progress.words.expect_one_reading();
  ExportedArray answers = answer_table(scorer_.outputs(), runs, progress.depths);
  progress.rows += answers.data->length;
  return answers;
}

}  // namespace fuseline::records

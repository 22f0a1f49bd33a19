#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "fuseline/model.h"
#include "records/arrow/answer_table.h"
#include "records/arrow/missing_words.h"
#include "records/rows/schema.h"
#include "records/rows/scorer.h"

namespace fuseline::records {

// For a model that writes state, which refuses to without this.
struct TableStreams {
  // The position of the column whose values tell the streams apart. Without one, all rows are one.
  std::optional<int> column{};
};

// For a model that takes lists of documents, and a table with a row for each document.
struct TableQueries {
  // The position of the column whose values tell the queries apart. Without one, all rows are one.
  std::optional<int> column{};
  std::string context{};  // A JSON object, of features that all the queries have.
};

// What the earlier parts of a table leave for the next.
struct TableProgress {
  std::int64_t rows = 0;
  std::shared_ptr<Streams> streams{};
  std::unordered_set<std::string> queries{};
  MissingWords words{};
  ListDepths depths{};
};

// Scores Arrow tables that have certain columns. Immutable, so any thread may use it.
class TableScorer {
 public:
  // A column that is read.
  struct Source {
    int position;
    std::string name;
    int field;  // Schema::kNone for the keys of streams or queries.
  };

  // Throws as Schema::match() does.
  TableScorer(Model model, std::span<const std::string> columns,
              std::span<const std::string> deliberate, RunOptions options,
              std::optional<TableStreams> streams = {},
              const std::optional<TableQueries>& queries = {});

  const std::vector<Source>& sources() const { return sources_; }
  const Field& field_of(const Source& source) const;
  // Says which optional fields have no column. Empty if all have one.
  const std::string& note() const { return note_; }

  // The names of the result's columns.
  std::vector<std::string> result_columns() const;

  // `table` has just the columns of sources(), in that order. It is the next part of a longer one,
  // or all of it, and does not end within a query. The result is one record batch, with the answers
  // in row order. An error names the row, counted from 0. The timeout is for all of this part.
  ExportedArray score(ArrowArrayStream& table, TableProgress& progress, int threads,
                      std::optional<double> timeout_seconds) const;

 private:
  class Job;

  Schema schema_;
  Scorer scorer_;
  std::vector<Source> sources_;
  std::string note_;
  bool has_streams_;
  std::optional<std::string> query_context_;  // A serialized Example, if the rows are documents.
};

}  // namespace fuseline::records

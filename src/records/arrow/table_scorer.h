#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fuseline/model.h"
#include "records/arrow/array_builder.h"
#include "records/arrow/c_interface.h"
#include "records/rows/schema.h"
#include "records/rows/scorer.h"

namespace fuseline::records {

// For a model that writes state, which refuses to without this.
struct TableStreams {
  // The position of the column whose values tell the streams apart. Without one, all rows are one.
  std::optional<int> column{};
};

// Scores Arrow tables that have certain columns. Immutable, so any thread may use it.
class TableScorer {
 public:
  // A column that is read.
  struct Source {
    int position;
    std::string name;
    int field;  // Schema::kNone for the keys of streams.
  };

  // Throws as Schema::match() does.
  TableScorer(Model model, std::span<const std::string> columns,
              std::span<const std::string> deliberate, RunOptions options,
              std::optional<TableStreams> streams = {});

  const std::vector<Source>& sources() const { return sources_; }
  const Field& field_of(const Source& source) const;
  // Says which optional fields have no column. Empty if all have one.
  const std::string& note() const { return note_; }

  // The names of the result's columns.
  std::vector<std::string> result_columns() const;

  // `table` has just the columns of sources(), in that order. The result is one record batch, with
  // the answers in row order. An error names the row, counted from 0. The timeout is for all
  // the rows together.
  ExportedArray score(ArrowArrayStream& table, int threads,
                      std::optional<double> timeout_seconds) const;

 private:
  class Job;

  Schema schema_;
  Scorer scorer_;
  std::vector<Source> sources_;
  std::string note_;
  bool has_streams_;
};

}  // namespace fuseline::records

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

// Scores Arrow tables that have certain columns. Immutable, so any thread may use it.
class TableScorer {
 public:
  // A column that the model reads.
  struct Source {
    int position;
    std::string name;
    int field;
  };

  // Throws as Schema::match() does.
  TableScorer(Model model, std::span<const std::string> columns,
              std::span<const std::string> deliberate, RunOptions options);

  const Schema& schema() const { return schema_; }
  const std::vector<Source>& sources() const { return sources_; }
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
};

}  // namespace fuseline::records

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fuseline/model.h"
#include "records/row_outputs.h"
#include "records/rows/column.h"

namespace fuseline::records {

class Streams;

// One output of one row.
struct Answer {
  const OutputValue* value;
  // Absent where all of the value is the answer, as its first size is not the number of rows.
  std::optional<std::int64_t> row;

  int rank() const { return value->rank() - (row ? 1 : 0); }
  bool is_ragged() const { return !value->row_splits.empty(); }
  // Of a dense one, its shape and where its elements start.
  std::span<const std::int64_t> shape() const { return value->values.shape().dims().last(rank()); }
  std::int64_t offset() const { return row ? *row * (value->values.size() / value->rows()) : 0; }
};

// What a model gave for some rows.
class Answers {
 public:
  struct Refusal {
    std::int64_t row;
    Error error;
  };

  // The rows that the model refused, in order. They have no answer.
  const std::vector<Refusal>& refusals() const { return refusals_; }
  bool has(std::int64_t row) const { return places_[row].call >= 0; }
  // `output` counts along Scorer::outputs().
  Answer at(std::int64_t row, int output) const;

 private:
  friend class Scorer;

  struct Place {
    std::int64_t call = -1;
    std::int64_t row = 0;
  };
  struct Result {
    OutputValue value;
    bool has_rows;
  };

  std::vector<std::vector<Result>> calls_;
  std::vector<Place> places_;
  std::vector<Refusal> refusals_;
};

// Whether a call that failed so might succeed without some of its rows.
bool is_fault_of_rows(const Error& error);

// Runs rows in batches, so that each gets the answer that it would get alone. Immutable, so any
// thread may use it. A thousand rows or so at a time is a good size.
class Scorer {
 public:
  // The timeout is for each call of the model.
  explicit Scorer(Model model, RunOptions options = {});

  // Those that the options ask for, or all, sorted by key.
  const std::vector<RowOutput>& outputs() const { return outputs_; }

  const Model& model() const { return model_; }

  // Throws only what is no row's fault, such as kDeadlineExceeded or SessionRequired.
  Answers score(const Rows& rows) const;

  // The key of each row's stream. A row that has none is refused.
  using StreamKeys = std::span<const std::optional<std::string>>;
  // For a model that writes state: each row is the next call of its stream's session. A row that is
  // refused leaves that as it was. Different streams run side by side, on so many threads.
  Answers score(const Rows& rows, StreamKeys keys, Streams& streams, int threads) const;

  // For rows of Schema::of_documents(). Each query's rows run as one list, from one of `starts` to
  // the next. `context` is a serialized Example, for all the queries.
  Answers score_queries(const Rows& rows, std::span<const std::int64_t> starts,
                        std::string_view context) const;

 private:
  class Job;

  Model model_;
  RunOptions options_;
  // It takes a proof. Trying some rows alone would miss a model that cuts or pads each row to the
  // longest of its batch, whenever those tried are the longest.
  bool batches_rows_;
  std::vector<RowOutput> outputs_;
};

}  // namespace fuseline::records

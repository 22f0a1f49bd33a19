#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_writer.h"
#include "records/arrow/parquet_library.h"
#include "records/files/read_options.h"
#include "records/rows/answered_rows.h"
#include "records/rows/kept_cell.h"

namespace fuseline::records {

using Sink = std::function<void(std::string_view bytes)>;

// Where rows go, and in what form. It must outlive its writer.
struct Destination {
  Format format;
  Sink sink;
  // In CSV and TSV, whether text that a spreadsheet would run gets a ' in front, and how much did.
  bool guards_formulas = true;
  std::atomic<std::int64_t> guarded_cells = 0;
};

// The columns that are written: the kept ones, and then the model's outputs.
struct OutputColumns {
  std::vector<std::string> kept;
  std::vector<RowOutput> outputs;
};

// Consecutive rows, on their way through a writer.
struct OutputRows {
  AnsweredRows answered;
  std::vector<KeptCell> kept{};     // Row by row.
  std::vector<KeptSlice> slices{};  // In place of those, from Parquet to Parquet.
  std::string encoded{};            // The writer's own.
};

struct OutputRow {
  std::span<const KeptCell> kept;
  std::span<const Answer> answers;
};

// Writes rows in one format, as they come.
class RowWriter {
 public:
  RowWriter() = default;
  RowWriter(const RowWriter&) = delete;
  RowWriter& operator=(const RowWriter&) = delete;
  virtual ~RowWriter() = default;

  // Most of the work, which any thread may do.
  virtual void prepare(OutputRows& rows) const = 0;
  // Takes the next rows, in order, once they are prepared.
  virtual void write(OutputRows& rows) = 0;
  virtual void finish() = 0;
};

// For a format in which each row becomes bytes by itself.
class RowByRowWriter : public RowWriter {
 public:
  void prepare(OutputRows& rows) const final;
  void write(OutputRows& rows) final { write_encoded(rows.encoded); }

 private:
  virtual void encode(const OutputRow& row, std::string& out) const = 0;
  virtual void write_encoded(std::string_view encoded) = 0;
};

std::unique_ptr<RowWriter> csv_writer(const OutputColumns& columns, Destination& destination);
// Rows wait in temporary files until the end, as each array must be written whole. Without
// `has_rows`, it takes one row, whose cells are the arrays.
std::unique_ptr<RowWriter> npz_writer(const OutputColumns& columns, bool has_rows, Sink sink);
std::unique_ptr<RowWriter> parquet_writer(const OutputColumns& columns, Sink sink);

// Throws if a kept column has the name of an output, or for a format that is only read.
std::unique_ptr<RowWriter> writer_for(const OutputColumns& columns, Destination& destination);

// A row's answer as JSON.
void write_answer(JsonWriter& json, const Answer& answer);

// Runs the model on named tensors, and writes its outputs: as rows if they share their first size
// with an input, and else as one row. As JSON or npz, the dense tensors whole.
void score_tensors(const Model& model, const TensorMap& inputs, const RunOptions& options,
                   Destination& destination);

}  // namespace fuseline::records

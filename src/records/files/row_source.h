#pragma once

#include <memory>
#include <span>
#include <variant>

#include "records/arrow/parquet_library.h"
#include "records/files/clues.h"
#include "records/files/input_file.h"
#include "records/rows/json_cells.h"

// What each format gives to RowFile. Cutting a file into records is cheap and happens in order;
// parsing them happens on any thread.
namespace fuseline::records {

inline constexpr std::size_t kMostRowBytes = std::size_t{64} << 20U;

// Rows of a format that is read by columns.
struct RowBatch {
  ParquetBatch columns;
  std::int64_t first_line;
  std::int64_t end_line;
  double share_read;  // Of the file, with these.
};

// The text or bytes of one row.
struct Record {
  std::string_view bytes;
  std::int64_t line;                // Its first. In a binary file, the record's number.
  const RowBatch* batch = nullptr;  // In place of the bytes. Only parsers see it.
};

// Gives each record, valid until it is called again, and then nothing.
using Splitter = std::function<std::optional<Record>()>;

// Adds a row and fills its kept cells, or adds none for a record that is not a row. Throws for a
// bad one.
using RowParser = std::function<void(const Record& record, Rows& rows, std::span<KeptCell> kept)>;

struct RowSource {
  std::shared_ptr<const Schema> schema;
  Splitter next;
  std::function<RowParser(Clues& clues)> make_parser;  // A parser is for one thread.
  // For a format that has batches: the one that holds the next record, or else the last.
  std::function<std::shared_ptr<const RowBatch>()> batch_ahead{};
};

// A JSON or npz file that is read alone may hold no rows, but the named tensors of one call.
using RowsOrTensors = std::variant<RowSource, TensorMap>;

// What opening a format needs. It outlives the source.
struct Opening {
  const Model& model;
  const ReadOptions& options;
  InputFile file;
  std::function<void(const std::string& note)> note;  // Not for parsers.
};

// Each reads the header, or the first rows.
RowSource open_csv(Opening& opening);
RowsOrTensors open_json(Opening& opening);
RowSource open_tfrecord(Opening& opening);
RowsOrTensors open_npz(Opening& opening);
RowSource open_parquet(Opening& opening);

// For each name in the options' `keep`, its place among the file's columns. Throws if it has none.
std::vector<std::size_t> kept_columns(const ReadOptions& options,
                                      std::span<const std::string> columns);

// The first thousand records, which are left to be read. So is any fault among them.
std::vector<std::string> sample_of(InputFile& file, Splitter next);

// Where the line that has the byte at `from` ends: at its LF, or with the input. Throws past
// kMostRowBytes.
std::size_t find_line_end(Input& input, std::size_t from);

}  // namespace fuseline::records

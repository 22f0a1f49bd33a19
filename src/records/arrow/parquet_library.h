#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "records/arrow/array_builder.h"
#include "records/rows/kept_cell.h"

// Fuseline has no code for Parquet's bytes. The Python module lends it pyarrow's, and rows cross by
// Arrow's C interface. Any thread may make the calls, one at a time for each file.
namespace fuseline::records {

// Consecutive rows of a file.
struct ParquetBatch {
  ExportedArray inputs;                     // A record batch.
  std::shared_ptr<void> kept;               // In their own types. Only the library looks inside.
  std::vector<std::vector<KeptCell>> text;  // Column by column.
};

// Which of a file's columns go into each part of a ParquetBatch. The others are not read.
struct ParquetSelection {
  std::vector<std::string> inputs{};
  std::vector<std::string> kept{};
  std::vector<std::string> text{};
};

class ParquetReader {
 public:
  virtual ~ParquetReader() = default;

  virtual std::vector<std::string> columns() = 0;
  virtual std::int64_t row_count() = 0;
  virtual void select(const ParquetSelection& selection) = 0;
  // Only while rows are left. A file of no rows has one batch of none, and any other has no such.
  virtual ParquetBatch next() = 0;
};

// Rows of a batch's `kept`.
struct KeptSlice {
  std::shared_ptr<void> kept;
  std::int64_t first;
  std::int64_t count;
};
// The kept columns of consecutive rows. From any other format than Parquet, they are a JSON list of
// columns, each a list of cells.
using KeptRun = std::variant<KeptSlice, std::string>;

// Each call returns the next bytes of the file, if there are any yet.
class ParquetEncoder {
 public:
  virtual ~ParquetEncoder() = default;

  virtual std::string add(std::span<const KeptRun> kept, ExportedArray answers) = 0;
  virtual std::string finish() = 0;
};

class ParquetLibrary {
 public:
  // Throws if there is none, with what to install.
  static const ParquetLibrary& get();
  static bool is_set();
  // Before any file is read. It must last as long as the process.
  static void set(const ParquetLibrary& library);

  virtual ~ParquetLibrary() = default;

  // The descriptor is a regular file's, and stays the caller's. Folders in the path may add
  // columns.
  virtual std::unique_ptr<ParquetReader> reader(int descriptor, const std::string& path) const = 0;
  virtual std::unique_ptr<ParquetEncoder> encoder(const std::vector<std::string>& kept) const = 0;
};

inline constexpr std::string_view kParquetNeedsPyArrow =
    "Parquet needs pyarrow: pip install 'fuseline[arrow]'";

}  // namespace fuseline::records

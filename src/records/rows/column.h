#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/conversion.h"
#include "records/rows/schema.h"

namespace fuseline::records {

// The cells of one field, for a run of rows. A cell is a value or nested lists of them, and then
// end_cell(); with neither it is missing:
//   column.begin_list(); column.add_integer(1); column.end_list(); column.end_cell();
//
// Values convert to the field's dtype where the meaning stays: 3.0 and "3" to 3, and 3 to "3". What
// does not fit throws kInvalidArgument, without the names of the column and the row; truncate()
// then makes the column usable again.
class Column {
 public:
  // `field` must outlive the column.
  explicit Column(const Field& field) : field_(&field) {}

  void add_integer(std::int64_t value);
  void add_unsigned(std::uint64_t value);
  void add_float(double value, DType width);  // The dtype that it had.
  void add_bool(bool value);
  void add_text(std::string_view text);  // Copies it.
  void begin_list();
  void end_list();
  void end_cell();

  // Drops all but the first cells, and the one that is unfinished.
  void truncate(std::int64_t cells);

  const Field& field() const { return *field_; }
  std::int64_t size() const { return std::ssize(cells_) - 1; }

  bool is_within_list() const { return !open_lists_.empty(); }

  bool is_missing(std::int64_t row) const { return cells_[row + 1].is_missing; }
  // A cell's shape. For a ragged field, the length of each of its lists, a list before its items.
  std::span<const std::int64_t> sizes(std::int64_t row) const {
    return std::span(sizes_).subspan(cells_[row].sizes_end,
                                     cells_[row + 1].sizes_end - cells_[row].sizes_end);
  }
  // The values of a cell are those at [first_value(row), first_value(row + 1)).
  std::int64_t first_value(std::int64_t row) const { return cells_[row].values_end; }
  std::int64_t value_count(std::int64_t row) const {
    return first_value(row + 1) - first_value(row);
  }

  // The values of all cells, by the field's dtype. Bools are integers, and uint64 is its bits.
  std::span<const std::int64_t> integers() const { return integers_; }
  std::span<const double> floats() const { return floats_; }
  std::string_view text(std::int64_t value) const {
    const std::int64_t begin = value == 0 ? 0 : integers_[value - 1];
    return std::string_view(text_).substr(begin, integers_[value] - begin);
  }

 private:
  struct Cell {
    std::int64_t values_end = 0;
    std::int64_t sizes_end = 0;
    bool is_missing = false;
  };

  std::int64_t total_values() const { return std::ssize(integers_) + std::ssize(floats_); }
  void count_value();
  void add_whole(Integer value);
  void end_missing_cell();
  void shape_dense_cell();
  void shape_ragged_cell();

  const Field* field_;
  // With room for a small cell, as a request of one row would spend a tenth of its time in malloc.
  absl::InlinedVector<Cell, 2> cells_{Cell{}};
  absl::InlinedVector<std::int64_t, 2> sizes_;
  absl::InlinedVector<std::int64_t, 8> integers_;  // For strings, where each ends in text_.
  absl::InlinedVector<double, 2> floats_;
  std::string text_;

  // Of the unfinished cell.
  absl::InlinedVector<std::size_t, 2> open_lists_;  // Where the length of each is in sizes_.
  int depth_ = 0;                                   // How deep its lists go.
  int value_depth_ = -1;                            // How deep its values lie, once it has one.
};

// Typed rows: a column for each field of a schema, which must outlive them. Fill the columns in any
// order, each with a cell for every row.
class Rows {
 public:
  explicit Rows(const Schema& schema);

  const Schema& schema() const { return *schema_; }
  Column& column(int field) { return columns_[field]; }
  std::span<const Column> columns() const { return columns_; }
  std::int64_t size() const { return size_; }

  // Makes it so many rows: cells past that are dropped, and columns that are short get missing
  // ones. Throws, naming the field, if one cannot be missing.
  void resize(std::int64_t rows);

 private:
  const Schema* schema_;
  std::vector<Column> columns_;
  std::int64_t size_ = 0;
};

}  // namespace fuseline::records

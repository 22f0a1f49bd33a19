#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "records/arrow/c_interface.h"
#include "records/arrow/extension_types.h"
#include "records/rows/column.h"

namespace fuseline::records {

// Reads Arrow arrays of one type into columns.
class CellReader {
 public:
  // Throws kInvalidArgument for a type that no model takes, such as a timestamp or a struct.
  explicit CellReader(const ArrowSchema& type);

  // Whether a cell's text, such as NA, stands for no value.
  using IsMissing = std::function<bool(std::string_view text, const Field& field)>;

  // Adds one cell to `column`, which is missing if the item is null.
  void read_cell(const ArrowArray& array, std::int64_t index, const IsMissing& is_missing,
                 Column& column) const;

 private:
  enum class Layout : std::uint8_t {
    kNull,
    kBool,
    kSigned,
    kUnsigned,
    kFloat,
    kDecimal,
    kText,
    kFixedText,
    kTextView,
    kList,
    kFixedList,
    kTensor,
    kListView,
    kDictionary,
    kRuns,
  };

  void parse_format(std::string_view format);
  // False for a null.
  bool read(const ArrowArray& array, std::int64_t index, const IsMissing& is_missing,
            Column& column) const;
  void read_list(const ArrowArray& array, std::int64_t begin, std::int64_t end,
                 Column& column) const;
  void read_item(const ArrowArray& array, std::int64_t at, std::int64_t position,
                 Column& column) const;
  void read_tensor(const ArrowArray& array, std::int64_t first, Column& column) const;
  void read_axes(const ArrowArray& array, std::int64_t first, std::size_t axis, bool is_nested,
                 Column& column) const;
  bool read_text(std::string_view text, const IsMissing& is_missing, Column& column) const;
  std::int64_t integer(const void* buffer, std::int64_t at) const;
  std::int64_t run_of(const ArrowArray& array, std::int64_t at) const;

  Layout layout_ = Layout::kNull;
  // The bytes of a number, offset or dictionary index, or the size of a fixed text or list.
  int width_ = 0;
  bool is_unsigned_ = false;
  bool is_binary_ = false;
  std::vector<TensorAxis> axes_;
  int scale_ = 0;                  // Of a decimal.
  std::vector<CellReader> parts_;  // For the children, or the dictionary.
};

}  // namespace fuseline::records

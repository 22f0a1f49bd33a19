#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "records/rows/column.h"
#include "records/rows/kept_cell.h"
#include "records/rows/names.h"

namespace fuseline::records {

// Reads JSON into typed rows, for one thread. All of it throws kInvalidArgument for text that is
// malformed or does not fit.
class JsonCells {
 public:
  // Adds what a cell's string stands for to the column, which may be nothing.
  using AddText = std::function<void(std::string_view text, Column& column)>;

  // What is passed must outlive this. Keys in `deliberate` are never taken for misspellings. By
  // default a string is one value, and words such as NA are missing where a number belongs.
  explicit JsonCells(const Schema& schema, std::span<const std::string> deliberate = {},
                     AddText add_text = {});
  JsonCells(const JsonCells&) = delete;
  JsonCells& operator=(const JsonCells&) = delete;
  ~JsonCells();

  // Adds an object as one more row. After an error, resize the rows to what they were.
  void add_row(std::string_view object, Rows& rows);

  // Fills `kept` with the object's values for these names.
  static void copy_cells(std::string_view object, NameIndex& names, std::span<KeptCell> kept);
  // Adds a list to the cell that `column` has open.
  static void add_list(std::string_view list, Column& column);
  // The keys of an object, or none if it is malformed.
  static std::vector<std::string> keys_of(std::string_view object);

 private:
  class Reader;

  std::unique_ptr<Reader> reader_;
};

}  // namespace fuseline::records

#pragma once

#include "records/files/clues.h"
#include "records/rows/column.h"

// Cells of delimited text, with numbers as people write them: 1,234.5 and 1.234,5 and 1 234,5.
namespace fuseline::records {

// How one column writes its numbers.
struct NumberStyle {
  enum class Basis : std::uint8_t {
    kNone,
    kOtherColumns,
    kSeen,    // In a number of its own that can be read in only one way.
    kStated,  // By the user.
  };

  char decimal_mark = '.';
  Basis basis = Basis::kNone;
};

// Adds a cell of delimited text to a column, and ends it: nothing, one value, a JSON list, or
// values with `list_separator` between them.
void add_text_cell(std::string_view cell, const NumberStyle& style, std::string_view list_separator,
                   Clues& clues, Column& column);

// A column that is not read still shows how the file writes numbers, and missing ones.
void note_unread_number(std::string_view cell, Clues& clues);

// With either decimal mark.
bool is_number(std::string_view cell);
// The decimal mark that the cell's numbers must have been written with, or NUL if none shows.
char decimal_mark_in(std::string_view cell, std::string_view list_separator);

}  // namespace fuseline::records

#pragma once

#include "records/files/decimal_marks.h"
#include "records/rows/column.h"

namespace fuseline::records {

// Adds a cell of delimited text to a column, and ends it: nothing, one value, a JSON list, or
// values with `list_separator` between them.
void add_text_cell(std::string_view cell, const NumberStyle& style, std::string_view list_separator,
                   Clues& clues, Column& column);

// The decimal mark that the cell's numbers show, or NUL.
char decimal_mark_in(std::string_view cell, std::string_view list_separator, const Field& field);

}  // namespace fuseline::records

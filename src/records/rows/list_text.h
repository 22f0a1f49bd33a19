#pragma once

#include <string_view>

#include "records/rows/column.h"

// Lists that are spelt out in one cell of text, in a file or in a frame.
namespace fuseline::records {

// Whether a cell, without the spaces around it, stands for a list rather than for one value.
bool spells_list(std::string_view cell, const Field& field);

// Adds such a list to the cell that `column` has open. It is JSON, or is as Python or NumPy prints
// it: ['a', "it's"], {'a'}, [1. 2.5] or array([1, 2]).
void add_spelled_list(std::string_view cell, Column& column);

// Adds the list that the text spells, or else the text. Within a list it is always one value.
void add_text_or_list(std::string_view text, Column& column);

}  // namespace fuseline::records

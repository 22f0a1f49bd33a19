#include "records/files/text_cells.h"

#include "core/check.h"
#include "records/rows/list_text.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

bool is_split(std::string_view cell, std::string_view separator, const Field& field) {
  return !separator.empty() && field.takes_lists() &&
         (field.shape || cell.find(separator) != std::string_view::npos);
}

// A separator at the end, or one more space, is no further item.
template <typename Take>
void for_each_item(std::string_view cell, std::string_view separator, const Take& take) {
  while (!cell.empty()) {
    const std::size_t end = std::min(cell.find(separator), cell.size());
    take(trimmed(cell.substr(0, end)));
    cell = trimmed(cell.substr(std::min(end + separator.size(), cell.size())));
  }
}

}  // namespace

void add_text_cell(std::string_view cell, const NumberStyle& style, std::string_view list_separator,
                   Clues& clues, Column& column) {
  const Field& field = column.field();
  const bool is_text = field.dtype == DType::kString;
  const std::string_view bare = trimmed(cell);
  if (cell.empty() || clues.is_missing(bare, field.dtype)) return column.end_cell();
  std::string storage;
  const auto add_value = [&](std::string_view text) {
    column.add_text(is_numeric(field.dtype) ? plain_number(text, style, clues, storage) : text);
  };
  if (spells_list(bare, field)) {
    add_spelled_list(bare, column);
  } else if (is_split(bare, list_separator, field)) {
    column.begin_list();
    for_each_item(bare, list_separator, add_value);
    column.end_list();
  } else {
    add_value(is_text ? cell : bare);
  }
  column.end_cell();
}

char decimal_mark_in(std::string_view cell, std::string_view list_separator, const Field& field) {
  cell = trimmed(cell);
  if (!is_numeric(field.dtype) || spells_list(cell, field)) return '\0';
  if (!is_split(cell, list_separator, field)) return decimal_mark_shown_by(cell);
  char mark = '\0';
  for_each_item(cell, list_separator, [&](std::string_view item) {
    if (mark == '\0') mark = decimal_mark_shown_by(item);
  });
  return mark;
}

}  // namespace fuseline::records

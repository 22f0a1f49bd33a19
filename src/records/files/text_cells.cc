#include "records/files/text_cells.h"

#include "core/check.h"
#include "records/rows/json_cells.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

// pandas writes a list of strings as Python prints it: ['a', "it's"].
std::string with_json_quotes(std::string_view list) {
  std::string json;
  char quote = '\0';
  for (std::size_t i = 0; i < list.size(); ++i) {
    const char c = list[i];
    if (quote != '\0' && c == '\\' && i + 1 < list.size()) {
      const char escaped = list[++i];
      json += escaped == '\'' ? "'" : escaped == 'x' ? "\\u00" : std::string{'\\', escaped};
    } else if (quote == '\0' ? c == '\'' || c == '"' : c == quote) {
      quote = quote == '\0' ? c : '\0';
      json += '"';
    } else {
      json += c == '"' ? "\\\"" : std::string(1, c);
    }
  }
  return json;
}

// Text may start with a bracket too, as in "[urgent] call me". Where the model takes one string,
// only a list of one is a list.
bool is_list(std::string_view cell, const Field& field) {
  if (!cell.starts_with('[')) return false;
  if (field.dtype != DType::kString) return true;
  if (!field.takes_lists()) {
    return !field.shape->empty() && cell.starts_with("[\"") &&
           cell.find('"', 2) + 2 == cell.size() && cell.ends_with(']');
  }
  const std::size_t first = cell.find_first_not_of("[ ");
  if (first == std::string_view::npos) return false;
  if (std::string_view("\"'{]").find(cell[first]) != std::string_view::npos) return true;
  return cell.find_first_not_of("[],- 0123456789") == std::string_view::npos && cell.ends_with(']');
}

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

void add_text_cell(std::string_view cell, const NumberStyle& style, const ReadOptions& options,
                   Clues& clues, Column& column) {
  const Field& field = column.field();
  const bool is_text = field.dtype == DType::kString;
  const std::string_view bare = trimmed(cell);
  if (cell.empty() || clues.is_missing(bare, field.dtype, options)) return column.end_cell();
  std::string storage;
  const auto add_value = [&](std::string_view text) {
    column.add_text(is_numeric(field.dtype) ? plain_number(text, style, field, clues, storage)
                                            : text);
  };
  if (is_list(bare, field)) {
    const bool is_from_python = is_text && bare.find('\'') != std::string_view::npos;
    JsonCells::add_list(is_from_python ? with_json_quotes(bare) : bare, column);
  } else if (is_split(bare, options.list_separator, field)) {
    column.begin_list();
    for_each_item(bare, options.list_separator, add_value);
    column.end_list();
  } else {
    add_value(is_text ? cell : bare);
  }
  column.end_cell();
}

char decimal_mark_in(std::string_view cell, std::string_view list_separator, const Field& field) {
  cell = trimmed(cell);
  if (!is_numeric(field.dtype) || is_list(cell, field)) return '\0';
  if (!is_split(cell, list_separator, field)) return decimal_mark_shown_by(cell);
  char mark = '\0';
  for_each_item(cell, list_separator, [&](std::string_view item) {
    if (mark == '\0') mark = decimal_mark_shown_by(item);
  });
  return mark;
}

}  // namespace fuseline::records

#include "records/files/text_cells.h"

#include <absl/strings/str_replace.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/decimal.h"
#include "core/check.h"
#include "records/rows/list_text.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
char other_mark(char mark) { return mark == '.' ? ',' : '.'; }

std::string number_pattern(char mark) {
  return fmt::format(
      R"([-+−]?(([1-9]\d?\d?([{1} '’\xA0\x{{202F}}]\d\d\d)+|\d+)([{0}]\d*)?|[{0}]\d+))"
      R"(([eE][-+−]?\d+)?)",
      mark, other_mark(mark));
}

bool fits(std::string_view text, char mark) {
  static const RE2 kWithPoint(number_pattern('.'));
  static const RE2 kWithComma(number_pattern(','));
  return RE2::FullMatch({text.data(), text.size()}, mark == '.' ? kWithPoint : kWithComma);
}

// What a number means if this is its decimal mark.
std::string reading(std::string_view text, char mark) {
  std::string plain = absl::StrReplaceAll({text.data(), text.size()}, {{"−", "-"}});
  std::erase_if(plain, [&](char c) {
    return !is_digit(c) && c != mark && std::string_view("+-eE").find(c) == std::string_view::npos;
  });
  std::ranges::replace(plain, mark, '.');
  return plain;
}

// The number as a program writes it, perhaps in `storage`. Other text comes back as it is. Throws
// for a number that could mean two things, or that goes against the style.
std::string_view plain_number(std::string_view text, const NumberStyle& style, Clues& clues,
                              std::string& storage) {
  using Basis = NumberStyle::Basis;
  const auto marks = std::ranges::count_if(text, [](char c) { return !is_digit(c) && c != '-'; });
  if (marks == 0) return text;
  const char mark = style.decimal_mark;
  const char rival = other_mark(mark);
  const bool has_mark = std::ranges::find(text, mark) != text.end();
  const bool is_known = style.basis >= Basis::kSeen;
  if (has_mark && style.basis == Basis::kSeen && std::exchange(clues.last_mark, mark) != mark)
    clues.add({&rival, 1}, /*is_assumed=*/false, text);
  if (is_known && has_mark && marks == 1) {  // Most numbers are so.
    if (mark == '.') return text;
    storage.assign(text)[text.find(mark)] = '.';
    return storage;
  }

  const bool own = fits(text, mark);
  const bool other = fits(text, rival);
  if (!own && !other) return text;
  FL_CHECK(own || !is_known, "expected a number with a decimal {}{}, found {}",
           mark == '.' ? "point" : "comma",
           style.basis == Basis::kSeen ? ", as others in its column have" : "", excerpt(text));
  if (!is_known && text.find_first_of(".,") != std::string_view::npos) {
    FL_CHECK(own != other || style.basis != Basis::kNone || (mark == '.' && has_mark),
             "{} may be {} or {}; say which with --decimal-mark", excerpt(text),
             reading(text, mark), reading(text, rival));
    clues.add({other ? &mark : &rival, 1}, /*is_assumed=*/own && other, text);
  }
  return storage = reading(text, own ? mark : rival);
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
  } else if (!list_separator.empty() && field.takes_lists() &&
             (field.shape || bare.find(list_separator) != std::string_view::npos)) {
    column.begin_list();
    for_each_item(bare, list_separator, add_value);
    column.end_list();
  } else {
    add_value(is_text ? cell : bare);
  }
  column.end_cell();
}

void note_unread_number(std::string_view cell, Clues& clues) {
  const std::size_t last = cell.find_last_of(".,");
  if (clues.is_missing(cell, DType::kInt64) || last == std::string_view::npos) return;
  const std::string rival(1, other_mark(cell[last]));
  if (!clues.against.contains(rival) && decimal_mark_in(cell, "") == cell[last])
    clues.add(rival, /*is_assumed=*/false, cell);
}

bool is_number(std::string_view cell) {
  return parse_double(cell) || fits(cell, '.') || fits(cell, ',');
}

char decimal_mark_in(std::string_view cell, std::string_view list_separator) {
  char mark = '\0';
  for_each_item(cell, list_separator.empty() ? "\n" : list_separator, [&](std::string_view item) {
    if (mark == '\0' && item.find_first_of(".,") != std::string_view::npos &&
        fits(item, '.') != fits(item, ','))
      mark = fits(item, '.') ? '.' : ',';
  });
  return cell.starts_with('[') ? '\0' : mark;
}

}  // namespace fuseline::records

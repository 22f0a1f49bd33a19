#include "records/files/decimal_marks.h"

#include <absl/strings/str_replace.h>
#include <re2/re2.h>

#include <algorithm>

#include "core/check.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
char other_mark(char mark) { return mark == '.' ? ',' : '.'; }
std::string_view name_of(char mark) { return mark == '.' ? "point" : "comma"; }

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

}  // namespace

char decimal_mark_shown_by(std::string_view number) {
  if (number.find_first_of(".,") == std::string_view::npos) return '\0';
  const bool fits_point = fits(number, '.');
  return fits_point == fits(number, ',') ? '\0' : fits_point ? '.' : ',';
}

std::string_view plain_number(std::string_view text, const NumberStyle& style, Clues& clues,
                              std::string& storage) {
  using Basis = NumberStyle::Basis;
  const auto marks = std::ranges::count_if(text, [](char c) { return !is_digit(c) && c != '-'; });
  if (marks == 0) return text;
  const char mark = style.decimal_mark;
  const char rival = other_mark(mark);
  const bool has_mark = text.find(mark) != std::string_view::npos;
  const bool is_known = style.basis >= Basis::kSeen;
  if (has_mark && style.basis == Basis::kSeen) clues.add({&rival, 1}, /*is_assumed=*/false, text);
  if (is_known && has_mark && marks == 1) {  // Most numbers are so.
    if (mark == '.') return text;
    storage.assign(text)[text.find(mark)] = '.';
    return storage;
  }

  const bool own = fits(text, mark);
  const bool other = fits(text, rival);
  if (!own && !other) return text;
  FL_CHECK(own || !is_known, "expected a number with a decimal {}{}, found {}", name_of(mark),
           style.basis == Basis::kSeen ? ", as others in its column have" : "", excerpt(text));
  if (!is_known && text.find_first_of(".,") != std::string_view::npos) {
    FL_CHECK(own != other || style.basis != Basis::kNone || (mark == '.' && has_mark),
             "{} may be {} or {}; say which with --decimal-mark", excerpt(text),
             reading(text, mark), reading(text, rival));
    clues.add({other ? &mark : &rival, 1}, /*is_assumed=*/own && other, text);
  }
  return storage = reading(text, own ? mark : rival);
}

}  // namespace fuseline::records

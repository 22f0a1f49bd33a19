#include "records/rows/numbers.h"

#include <algorithm>
#include <charconv>

#include "base/decimal.h"
#include "core/check.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

template <typename T>
std::optional<T> parse_whole(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

// Digits with a point or an exponent, and no sign.
std::optional<std::uint64_t> parse_whole_decimal(std::string_view text) {
  constexpr int kMostDigits = 20;
  // Spreadsheets show, and save, numbers from here on as six digits and an exponent.
  constexpr std::uint64_t kFirstShortened = 100'000'000'000;

  const std::size_t mark = std::min(text.find_first_of("eE"), text.size());
  const std::optional<int> exponent =
      mark < text.size() ? parse_whole<int>(text.substr(mark + 1)) : 0;
  if (!exponent) return std::nullopt;
  std::string digits(text.substr(0, mark));
  std::int64_t zeros = *exponent;
  if (const std::size_t point = digits.find('.'); point != std::string::npos) {
    zeros -= std::ssize(digits.erase(point, 1)) - static_cast<std::int64_t>(point);
  }
  for (; zeros < 0 && digits.ends_with('0'); ++zeros) {
    if (digits == "0") return 0;
    digits.pop_back();
  }
  if (zeros < 0 || zeros > kMostDigits || digits.empty() || digits[0] == '+') return std::nullopt;
  const auto value = parse_whole<std::uint64_t>(digits.append(zeros, '0'));
  FL_CHECK(!value || zeros == 0 || *value < kFirstShortened,
           "expected an integer in full, found {}, which may have lost its last digits",
           excerpt(text));
  return value;
}

}  // namespace

std::optional<Integer> parse_integer(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  if (text.starts_with('+')) return std::nullopt;
  std::optional<std::uint64_t> magnitude = parse_whole<std::uint64_t>(text);
  if (!magnitude) magnitude = parse_whole_decimal(text);
  if (!magnitude) return std::nullopt;
  return Integer{*magnitude, is_negative && *magnitude != 0};
}

std::optional<double> parse_float(std::string_view text) { return parse_double(text); }

bool stands_for_no_number(std::string_view text, DType dtype) {
  if (text.empty()) return true;
  if (text[0] >= '0' && text[0] <= '9') return false;
  if (equals_ignoring_case(text, "nan")) return !is_floating(dtype);
  constexpr std::string_view kWords[] = {"na", "n/a", "#n/a", "<na>", "null", "none", "\\n"};
  return std::ranges::any_of(
      kWords, [&](std::string_view word) { return equals_ignoring_case(text, word); });
}

}  // namespace fuseline::records

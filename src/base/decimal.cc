#include "base/decimal.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <compare>
#include <limits>

#include "core/visit.h"

namespace fuseline {
namespace {

std::string_view without_sign(std::string_view text) {
  return text.substr(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
}

// Saturates, far beyond what any count of digits could make up for.
std::int64_t written_exponent(std::string_view text) {
  constexpr std::int64_t kMost = std::int64_t{1} << 56;
  std::int64_t size = 0;
  for (const char digit : without_sign(text)) size = std::min(10 * size + (digit - '0'), kMost);
  return text.starts_with('-') ? -size : size;
}

// A hexadecimal exponent counts bits, so each place adds 4 to it.
DecimalDigits split_number(std::string_view number, std::chars_format format) {
  const bool is_hex = format == std::chars_format::hex;
  const std::size_t mark = std::min(number.find_first_of(is_hex ? "pP" : "eE"), number.size());
  std::string digits(number.substr(0, mark));
  const std::size_t point = std::min(digits.find('.'), digits.size());
  digits.erase(point, 1);
  const std::size_t zeros = std::min(digits.find_first_not_of('0'), digits.size());
  const auto places = static_cast<std::int64_t>(point - zeros);
  const std::int64_t exponent = written_exponent(number.substr(std::min(mark + 1, number.size())));
  return {digits.substr(zeros), places * (is_hex ? 4 : 1) + exponent};
}

template <typename T>
std::optional<Parsed<T>> parse_magnitude(std::string_view text, bool is_negative,
                                         std::chars_format format) {
  if (text.starts_with('-')) return std::nullopt;
  Parsed<T> number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number.value, format);
  if (error == std::errc::invalid_argument || end != text.end()) return std::nullopt;
  // from_chars does not say at which end of the range.
  if (error == std::errc::result_out_of_range) [[unlikely]] {
    number.overflowed = split_number(text, format).exponent > 0;
    number.value = number.overflowed ? std::numeric_limits<T>::infinity() : 0;
  }
  number.value = std::copysign(number.value, is_negative ? T{-1} : T{1});
  return number;
}

// Compares magnitudes, neither of which is zero.
std::strong_ordering compare_exactly(std::string_view text, float value) {
  constexpr int kMostDigitsInAFloat = 112;
  std::array<char, kMostDigitsInAFloat + 16> spelled{};
  const char* end = std::to_chars(spelled.begin(), spelled.end(), value,
                                  std::chars_format::scientific, kMostDigitsInAFloat)
                        .ptr;
  DecimalDigits a = digits_of(text);
  DecimalDigits b = digits_of({spelled.data(), end});
  if (a.exponent != b.exponent) return a.exponent <=> b.exponent;
  const std::size_t size = std::max(a.digits.size(), b.digits.size());
  a.digits.resize(size, '0');
  b.digits.resize(size, '0');
  return a.digits <=> b.digits;
}

// Rounding by way of a float errs only if that lies midway between two halves while the text does
// not. The float then moves one step towards the text.
template <typename Half>
std::optional<Parsed<Half>> parse_half(std::string_view text) {
  const std::optional<Parsed<float>> wide = parse_decimal<float>(text);
  if (!wide) return std::nullopt;
  if (!std::isfinite(wide->value)) return Parsed<Half>{Half(wide->value), wide->overflowed};
  const auto rounded = [](std::uint32_t bits) { return Half(std::bit_cast<float>(bits)); };
  auto bits = std::bit_cast<std::uint32_t>(wide->value);
  if (bits % 2 == 0 && bits << 1U != 0 && rounded(bits - 1).bits != rounded(bits + 1).bits) {
    const std::strong_ordering order = compare_exactly(text, wide->value);
    if (std::is_gt(order)) ++bits;
    if (std::is_lt(order)) --bits;
  }
  return Parsed<Half>{rounded(bits), std::isinf(static_cast<float>(rounded(bits)))};
}

}  // namespace

template <typename T>
std::optional<Parsed<T>> parse_decimal(std::string_view text) {
  if constexpr (std::is_floating_point_v<T>) {
    return parse_magnitude<T>(without_sign(text), text.starts_with('-'),
                              std::chars_format::general);
  } else {
    return parse_half<T>(text);
  }
}

template std::optional<Parsed<float>> parse_decimal(std::string_view text);
template std::optional<Parsed<double>> parse_decimal(std::string_view text);
template std::optional<Parsed<Float16>> parse_decimal(std::string_view text);
template std::optional<Parsed<BFloat16>> parse_decimal(std::string_view text);

std::optional<Parsed<double>> parse_decimal(std::string_view text, DType dtype) {
  return visit(FloatTypes{}, dtype, [&]<typename T>() -> std::optional<Parsed<double>> {
    const std::optional<Parsed<T>> number = parse_decimal<T>(text);
    if (!number) return std::nullopt;
    return Parsed<double>{static_cast<Widened<T>>(number->value), number->overflowed};
  });
}

template <typename T>
std::optional<Parsed<T>> parse_hexadecimal(std::string_view text) {
  std::string_view digits = without_sign(text);
  if (!digits.starts_with("0x") && !digits.starts_with("0X")) return std::nullopt;
  digits.remove_prefix(2);
  // from_chars would also take "inf" and "nan" here, and the exponent "+-1".
  if (digits.find_first_of("nN") != std::string_view::npos ||
      digits.find("+-") != std::string_view::npos) {
    return std::nullopt;
  }
  return parse_magnitude<T>(digits, text.starts_with('-'), std::chars_format::hex);
}

template std::optional<Parsed<float>> parse_hexadecimal(std::string_view text);
template std::optional<Parsed<double>> parse_hexadecimal(std::string_view text);

std::optional<double> parse_double(std::string_view text) {
  const std::optional<Parsed<double>> number = parse_decimal<double>(text);
  return number && !number->overflowed ? std::optional(number->value) : std::nullopt;
}

DecimalDigits digits_of(std::string_view number) {
  return split_number(without_sign(number), std::chars_format::general);
}

}  // namespace fuseline

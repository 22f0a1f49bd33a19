#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fuseline/dtype.h"

// The one place where text becomes floating-point numbers. Each reader checks its own syntax around
// it, and decides what an overflow means.
namespace fuseline {

template <typename T>
struct Parsed {
  T value;
  bool overflowed = false;  // The text was finite, and `value` is an infinity.
};

// All of `text` as the nearest T, rounded once, however many digits it has and whatever the locale.
// T is float, double, Float16 or BFloat16. What is too small becomes a denormal or zero.
//
// The syntax is an optional sign and then digits with an optional point and exponent, or else
// "inf", "infinity" or "nan" in any case. Anything else, white space included, gives nothing.
template <typename T>
std::optional<Parsed<T>> parse_decimal(std::string_view text);
// The same for a floating-point dtype, whose every value a double holds exactly.
std::optional<Parsed<double>> parse_decimal(std::string_view text, DType dtype);
// The same for C's "-0x1.8p3", as a float or a double.
template <typename T>
std::optional<Parsed<T>> parse_hexadecimal(std::string_view text);

// The nearest double, unless the text is no number or is too large.
std::optional<double> parse_double(std::string_view text);

// A magnitude, exactly: 0.0120 is 0.120 * 10^-1, and so {"120", -1}.
struct DecimalDigits {
  std::string digits;  // From the first that is not 0.
  std::int64_t exponent = 0;
};
// Of text that parse_decimal() takes, other than an infinity or NaN.
DecimalDigits digits_of(std::string_view number);

}  // namespace fuseline

#include "base/json_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/utf8.h"

namespace fuseline {
namespace {

// The significant digits of the shortest text that gives `value` back.
template <typename T>
std::ptrdiff_t fewest_digits(T value) {
  std::array<char, 32> text{};
  char* end = std::to_chars(text.begin(), text.end(), value, std::chars_format::scientific).ptr;
  return std::count_if(text.begin(), std::find(text.begin(), end, 'e'),
                       [](char c) { return c >= '0' && c <= '9'; });
}

template <typename T>
void append_float(std::string& out, T value, JsonWriter::Digits style) {
  if (std::isnan(value)) {
    out += "NaN";
  } else if (std::isinf(value)) {
    out += value < 0 ? "-Infinity" : "Infinity";
  } else {
    std::array<char, 32> digits{};
    char* end = nullptr;
    if (style == JsonWriter::Digits::kSixOrAll) {
      const int count = fewest_digits(value) <= 6 ? 6 : std::numeric_limits<T>::max_digits10;
      end =
          std::to_chars(digits.begin(), digits.end(), value, std::chars_format::general, count).ptr;
    } else {
      end = std::to_chars(digits.begin(), digits.end(), value).ptr;
    }
    out.append(digits.data(), end);
    // So that it is read back as a float.
    if (std::none_of(digits.data(), end, [](char c) { return c == '.' || c == 'e'; })) out += ".0";
  }
}

bool is_plain_ascii(char c) { return c >= ' ' && c < '\x7F' && c != '"' && c != '\\'; }

// Of text whose first character is not plain ASCII. Gives the number of bytes that it took.
std::size_t append_escaped(std::string& out, std::string_view text) {
  const std::size_t size = character_size(text);
  const char first = text[0];
  if (size == 0) {
    out += "\\ufffd";
  } else if (size > 1) {
    out += text.substr(0, size);
  } else if (first == '"' || first == '\\') {
    out += {'\\', first};
  } else if (first == '\n' || first == '\t') {
    out += first == '\n' ? "\\n" : "\\t";
  } else {
    out += fmt::format("\\u{:04x}", static_cast<int>(first));
  }
  return std::max<std::size_t>(size, 1);
}

}  // namespace

void JsonWriter::string(std::string_view text) {
  start_value() += '"';
  while (!text.empty()) {
    const std::size_t plain = std::ranges::find_if_not(text, is_plain_ascii) - text.begin();
    if (plain > 0) out_ += text.substr(0, plain);
    text.remove_prefix(plain);
    if (!text.empty()) text.remove_prefix(append_escaped(out_, text));
  }
  out_ += '"';
}

void JsonWriter::number(float value, Digits digits) { append_float(start_value(), value, digits); }

void JsonWriter::number(double value, Digits digits) { append_float(start_value(), value, digits); }

}  // namespace fuseline

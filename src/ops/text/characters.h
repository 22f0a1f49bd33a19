#pragma once

#include <cstdint>
#include <string_view>

#include "ops/strings/encodings.h"

// What TensorFlow Text knows of characters. Its releases carry Unicode 12.1, so later characters
// have no properties here, whatever the system's libraries know.
namespace fuseline::ops {

// Removes a character from `text`, which is not empty. See take_character().
inline std::int32_t take_utf8_character(std::string_view& text) {
  const auto first = static_cast<std::uint8_t>(text.front());
  if (first >= 0x80) return take_character(text, Encoding::kUtf8);
  text.remove_prefix(1);
  return first;
}

// Scripts are numbered as ICU does.
inline constexpr std::int32_t kNoScript = -1;  // Of what is no code point.
struct Scripts {
  std::int32_t in_tensorflow;  // That has Unicode 13.
  std::int32_t in_text;
};
Scripts scripts_of(std::int32_t code);

// False for private use too.
bool is_assigned(std::int32_t code);
bool is_white_space(std::int32_t code);
// Whether BERT makes it a word of its own: punctuation, ASCII's symbols, and CJK ideographs.
bool stands_alone(std::int32_t code);

}  // namespace fuseline::ops

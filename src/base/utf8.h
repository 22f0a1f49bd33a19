#pragma once

#include <cstddef>
#include <string_view>

namespace fuseline {

// The length of the UTF-8 character that starts the text, or 0 if that is malformed.
std::size_t character_size(std::string_view text);
bool is_utf8(std::string_view text);

}  // namespace fuseline

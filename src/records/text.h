#pragma once

#include <span>
#include <string>
#include <string_view>

// Small things that the readers do with text, and with quoting it in messages.
namespace fuseline::records {

// Without the white space around it, no-break spaces included.
std::string_view trimmed(std::string_view text);
bool equals_ignoring_case(std::string_view text, std::string_view lower_case);

// In quotes, and cut short if it is long.
std::string excerpt(std::string_view text);
// The first few, in quotes.
std::string listed(std::span<const std::string> names);

}  // namespace fuseline::records

#include "records/text.h"

#include <algorithm>

#include "core/messages.h"

namespace fuseline::records {
namespace {

constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

}  // namespace

std::string_view trimmed(std::string_view text) {
  const auto is_visible_ascii = [](char c) { return static_cast<signed char>(c) > ' '; };
  if (text.empty() || (is_visible_ascii(text.front()) && is_visible_ascii(text.back())))
    return text;
  while (!text.empty() && (is_space(text.front()) || text.starts_with(kNoBreakSpace))) {
    text.remove_prefix(is_space(text.front()) ? 1 : kNoBreakSpace.size());
  }
  while (!text.empty() && (is_space(text.back()) || text.ends_with(kNoBreakSpace))) {
    text.remove_suffix(is_space(text.back()) ? 1 : kNoBreakSpace.size());
  }
  return text;
}

bool equals_ignoring_case(std::string_view text, std::string_view lower_case) {
  return std::equal(text.begin(), text.end(), lower_case.begin(), lower_case.end(),
                    [](char a, char b) { return (a >= 'A' && a <= 'Z' ? a - 'A' + 'a' : a) == b; });
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kMostShown = 60;
  std::size_t shown = std::min(text.size(), kMostShown);
  while (shown > 0 && shown < text.size() && (text[shown] & 0xC0) == 0x80) --shown;
  std::string quoted = "'";
  // A message travels as a C string, which a NUL would end.
  for (const char c : text.substr(0, shown)) quoted += c == '\0' ? "\\x00" : std::string(1, c);
  return quoted + (shown < text.size() ? "...'" : "'");
}

std::string listed(std::span<const std::string> names) {
  constexpr std::size_t kMostColumns = 40;
  return listing(names, kMostColumns, excerpt);
}

}  // namespace fuseline::records

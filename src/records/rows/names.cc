#include "records/rows/names.h"

#include <absl/strings/ascii.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "records/text.h"

namespace fuseline::records {
namespace {

// Also makes composed and decomposed accents one, and drops invisible characters.
std::string folded(std::string_view name) {
  if (std::ranges::all_of(name, absl::ascii_isascii))
    return absl::AsciiStrToLower({name.data(), name.size()});
  constexpr auto kOptions = static_cast<utf8proc_option_t>(
      UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
  utf8proc_uint8_t* mapped = nullptr;
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(name.data());
  const utf8proc_ssize_t size = utf8proc_map(bytes, std::ssize(name), &mapped, kOptions);
  const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
  return size < 0 ? std::string(name) : std::string(mapped, mapped + size);
}

// A letter that is wrong, left out, added or swapped with the next is one edit.
bool is_within_edits(std::string_view a, std::string_view b, int edits) {
  while (!a.empty() && !b.empty() && a[0] == b[0]) {
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  if (a.empty() || b.empty()) return a.size() + b.size() <= edits;
  if (edits == 0) return false;
  const bool is_swap = a.size() > 1 && b.size() > 1 && a[0] == b[1] && a[1] == b[0];
  return is_within_edits(a.substr(1), b.substr(1), edits - 1) ||
         is_within_edits(a.substr(1), b, edits - 1) || is_within_edits(a, b.substr(1), edits - 1) ||
         (is_swap && is_within_edits(a.substr(2), b.substr(2), edits - 1));
}

std::string without_digits(std::string_view name) {
  std::string letters(name);
  std::erase_if(letters, [](char c) { return c >= '0' && c <= '9'; });
  return letters;
}

}  // namespace

std::string plain_name(std::string_view name) {
  name = trimmed(name);
  if (name.ends_with(":0")) name.remove_suffix(2);
  std::string plain = folded(name);
  std::erase_if(plain, [](char c) {
    return std::string_view(" \t\r\n_-.").find(c) != std::string_view::npos;
  });
  return plain;
}

std::optional<std::size_t> find_name(std::span<const std::string> names, std::string_view name) {
  auto found = std::ranges::find(names, name);
  if (found == names.end() && !names.empty())
    found = std::ranges::find(names, plain_name(name), plain_name);
  return found == names.end() ? std::nullopt : std::optional<std::size_t>(found - names.begin());
}

std::optional<std::size_t> NameIndex::find(std::string_view name) {
  if (const auto known = known_.find(name); known != known_.end()) return known->second;
  return known_.emplace(name, find_name(names_, name)).first->second;
}

bool is_misspelling(std::string_view a, std::string_view b) {
  constexpr std::size_t kShortestForOneEdit = 3;
  constexpr std::size_t kShortestForTwoEdits = 8;
  const std::size_t length = std::max(a.size(), b.size());
  if (a == b || length < kShortestForOneEdit) return a == b;
  return is_within_edits(a, b, length < kShortestForTwoEdits ? 1 : 2) &&
         without_digits(a) != without_digits(b);
}

}  // namespace fuseline::records

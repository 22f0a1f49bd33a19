#pragma once

#include <cstddef>
#include <functional>
#include <iterator>
#include <span>
#include <string>
#include <string_view>

#include "fuseline/signature.h"

// Putting names from a file or a request into text for people.
namespace fuseline {

inline constexpr std::size_t kMostListed = 20;

// "a, b, c", "a, b and 7 more", or "none". `show` gives the text of an item.
template <typename Items, typename Show = std::identity>
std::string listing(const Items& items, std::size_t most = kMostListed, const Show& show = {}) {
  const std::size_t count = std::size(items);
  std::string text = count == 0 ? "none" : "";
  auto item = std::begin(items);
  for (std::size_t i = 0; i < count && i < most; ++i, ++item) {
    text.append(i > 0 ? ", " : "").append(show(*item));
  }
  return count > most ? text + " and " + std::to_string(count - most) + " more" : text;
}

// A listing of their keys, in quotes.
std::string listed_keys(std::span<const TensorSpec> specs);

// With control characters and line breaks escaped, so that no name can control a terminal or forge
// a line.
std::string printable(std::string_view text);

}  // namespace fuseline

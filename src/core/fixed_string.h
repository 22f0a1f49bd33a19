#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

namespace fuseline {

// A string literal as a template argument.
template <std::size_t kSize>
struct FixedString {
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr FixedString(const char (&literal)[kSize]) { std::copy_n(literal, kSize, text.begin()); }

  constexpr std::string_view view() const { return {text.data(), kSize - 1}; }

  std::array<char, kSize> text{};
};

}  // namespace fuseline

#pragma once

#include <ranges>
#include <string_view>

namespace fuseline {

// The names in a list that separates them with single spaces, as views of it.
inline auto words_of(std::string_view list) {
  return list | std::views::split(' ') | std::views::transform([](auto word) {
           return std::string_view(word.begin(), word.end());
         });
}

}  // namespace fuseline

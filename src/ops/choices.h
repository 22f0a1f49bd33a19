#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include "core/check.h"
#include "core/messages.h"
#include "ops/attrs.h"

// Attributes that spell an enumeration. `words` has one for each of its values, in order.
namespace fuseline::ops {

using ChoiceWords = std::span<const char* const>;

template <typename Enum>
Enum choice_spelled(const std::string& word, std::string_view name, ChoiceWords words) {
  const auto found = std::ranges::find(words, std::string_view(word));
  FL_CHECK(found != words.end(), "attribute {} must be one of {}, but is '{}'", name,
           listing(words), word);
  return static_cast<Enum>(found - words.begin());
}

template <typename Enum>
Enum read_choice(AttrReader& attrs, std::string_view name, ChoiceWords words) {
  return choice_spelled<Enum>(attrs.get<std::string>(name), name, words);
}

template <typename Enum>
Enum read_choice_or_first(AttrReader& attrs, std::string_view name, ChoiceWords words) {
  return choice_spelled<Enum>(attrs.get<std::string>(name, words.front()), name, words);
}

}  // namespace fuseline::ops

#include "base/scope_names.h"

#include <algorithm>

namespace fuseline {

std::string_view parent_scope(std::string_view name) {
  const std::size_t slash = name.rfind('/');
  return name.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string_view common_scope(std::string_view a, std::string_view b) {
  const std::size_t shared =
      std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
  const auto ends_there = [&](std::string_view name) {
    return shared == name.size() || name[shared] == '/' || name[shared] == ':';
  };
  const std::string_view prefix = a.substr(0, shared);
  return ends_there(a) && ends_there(b) ? prefix : parent_scope(prefix);
}

}  // namespace fuseline

#pragma once

#include <string_view>

// The names of nodes, whose scopes are separated by "/".
namespace fuseline {

// "a/b" for "a/b/c" or "a/b/c:0", and "" for "a".
std::string_view parent_scope(std::string_view name);
// The deepest scope or node that both names are, or lie in: "a/b" for "a/b" and "a/b/c".
std::string_view common_scope(std::string_view a, std::string_view b);

}  // namespace fuseline

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "import/saved/node.h"

namespace fuseline::importer {

inline constexpr std::int64_t kLongestList = 1 << 20;

// A function's body refers to an output by name, as in "unique:idx:0". This is the index of the
// first output with that name, or absent if the op has no such output.
std::optional<std::int64_t> first_output_named(const SavedNode& node, std::string_view name);
// The same among these. "name*attr" is a list of outputs, as long as that attribute says.
std::optional<std::int64_t> first_output_among(const std::vector<std::string_view>& outputs,
                                               const SavedNode& node, std::string_view name);
// If not, first_output_named() presumes that all of the op's outputs have one name.
bool has_listed_outputs(std::string_view op);

}  // namespace fuseline::importer

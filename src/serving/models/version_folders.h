#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

namespace fuseline::serving {

// Highest version first.
using VersionFolders = std::map<std::int64_t, std::string, std::greater<>>;

// The folders in `base_path` whose names are numbers. None if it cannot be read. Of two names for
// one number, such as 01 and 1, the one that sorts last counts, as in TensorFlow Serving.
VersionFolders version_folders(const std::string& base_path);

// Such a folder would otherwise look empty. The text follows the folder's name.
std::optional<std::string> why_forbidden(const std::string& folder);

}  // namespace fuseline::serving

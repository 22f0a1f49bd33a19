#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "import/files/allowed_folders.h"

namespace fuseline::importer {

// "b/c" and then "c" for "/a/../b/c". A model that was saved on Windows has backslashes.
std::vector<std::string> endings_of(std::string_view saved_path);

// Reads the file that a graph names by `saved_path`, which is often a path on the machine that
// trained it. It is looked for in `folders` and nowhere else, by the longest ending of that path.
std::string read_asset(std::string_view saved_path, const AllowedFolders& folders);

}  // namespace fuseline::importer

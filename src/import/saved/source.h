#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "import/files/allowed_folders.h"
#include "import/saved/meta_graph.h"

// From the path that a user gives to the files that make up the model.
namespace fuseline::importer {

// The file that holds the graph. `path` may also be a SavedModel's folder, a folder of numbered
// versions or of checkpoints, or a checkpoint's prefix or any of its files.
// `other_model_in` finds what another front end reads, in a folder that has no SavedModel.
using FindInFolder = std::optional<std::string> (*)(const std::string& folder);
std::string find_graph_file(const std::string& path, FindInFolder other_model_in);

// A graph file, and where the rest of its model lies.
struct Source {
  MetaGraph meta;  // It points into the file.
  bool is_saved_model = false;
  std::string checkpoint;  // Its prefix; empty for a bare graph.
  AllowedFolders folders;
};

// The contents say what kind of message it is, and if that is text, they become binary.
Source read_source(const std::string& path, FileContents& file,
                   const std::optional<std::vector<std::string>>& tags,
                   const std::vector<std::string>& asset_dirs);

}  // namespace fuseline::importer

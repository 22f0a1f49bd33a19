#pragma once

#include <string>
#include <vector>

namespace fuseline::importer {

// Where a model's weights and assets may lie, whatever its paths and links say.
class AllowedFolders {
 public:
  // `graph_file` is absolute.
  AllowedFolders(const std::string& graph_file, const std::vector<std::string>& asset_dirs);

  // The model's own come first.
  const std::vector<std::string>& searched() const { return searched_; }
  // The path without links, which is what to open. Throws kFailedPrecondition if that is a file
  // outside the folders.
  std::string resolve(const std::string& path) const;

 private:
  bool allows(const std::string& real) const;
  bool belongs_to_target(std::string_view name) const;

  std::vector<std::string> searched_;
  // These are real paths, and end with a slash.
  std::vector<std::string> trees_;
  // If the graph's file is a link into another folder: that folder, and the target's name in it.
  std::string store_;
  std::string target_;
};

}  // namespace fuseline::importer

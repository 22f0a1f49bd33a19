#include "import/files/assets.h"

#include <algorithm>

#include "base/file.h"
#include "base/file_listener.h"
#include "core/check.h"
#include "core/messages.h"

namespace fuseline::importer {

std::vector<std::string> endings_of(std::string_view saved_path) {
  constexpr std::size_t kLongestPath = 4096;
  std::string path(
      saved_path.substr(saved_path.size() - std::min(saved_path.size(), kLongestPath)));
  std::replace(path.begin(), path.end(), '\\', '/');
  std::vector<std::string> endings;
  for (std::string_view rest = path; !rest.empty();) {
    const std::string_view first = rest.substr(0, rest.find('/'));
    if (!first.empty()) endings.emplace_back(rest);
    if (first == "..") endings.clear();
    rest.remove_prefix(std::min(first.size() + 1, rest.size()));
  }
  return endings;
}

std::string read_asset(std::string_view saved_path, const AllowedFolders& folders) {
  for (const std::string& ending : endings_of(saved_path)) {
    for (const std::string& folder : folders.searched()) {
      for (const std::string& path :
           {join_path(folder, "assets/" + ending), join_path(folder, ending)}) {
        if (!is_file(path)) continue;
        try {
          return read_model_file(folders.resolve(path));
        } catch (const Error& error) {
          rethrow_in_file(error, path);
        }
      }
    }
  }
  fail(ErrorCode::kNotFound, "the asset {} is not in {}; add its folder to asset_dirs", saved_path,
       listing(folders.searched()));
}

}  // namespace fuseline::importer

#include "serving/models/version_folders.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>

#include "base/file.h"

namespace fuseline::serving {

VersionFolders version_folders(const std::string& base_path) {
  VersionFolders folders;
  for (const std::string& name : names_in(base_path)) {
    std::int64_t version = 0;
    if (!absl::SimpleAtoi(name, &version)) continue;
    std::string path = join_path(base_path, name);
    if (is_folder(path)) folders[version] = std::move(path);
  }
  return folders;
}

std::optional<std::string> why_forbidden(const std::string& folder) {
  if (access(folder.c_str(), R_OK | X_OK) == 0 || errno != EACCES) return std::nullopt;
  return fmt::format("cannot be read by user {}: permission denied", getuid());
}

}  // namespace fuseline::serving

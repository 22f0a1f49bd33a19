#include "records/files/shards.h"

#include <glob.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "base/file.h"
#include "core/check.h"

namespace fuseline::records {
namespace {

// Markers, checksums and unfinished work, under a folder that itself may have any name.
bool is_hidden(const std::string& path, std::size_t folder_size) {
  const std::string inner = '/' + path.substr(folder_size);
  return inner.find("/_") != std::string::npos || inner.find("/.") != std::string::npos;
}

void add_files(const std::string& path, std::vector<std::string>& files) {
  const std::size_t wildcard = path.find_first_of("*?[");
  const bool names_folder = path != "-" && is_folder(path);
  struct stat status{};
  if (!names_folder && (wildcard == std::string::npos || lstat(path.c_str(), &status) == 0))
    return files.push_back(path);

  std::vector<std::string> found;
  if (names_folder) {
    for (const std::string& name : names_in(path)) found.push_back(join_path(path, name));
  } else {
    glob_t matches{};
    if (glob(path.c_str(), GLOB_ERR, nullptr, &matches) == 0)
      found.assign(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
    globfree(&matches);
  }
  const std::size_t folder_size = names_folder ? path.size() : path.rfind('/', wildcard) + 1;
  std::erase_if(found, [&](const std::string& each) { return is_hidden(each, folder_size); });
  if (found.empty()) fail(ErrorCode::kNotFound, "{}: found no file that can be read", path);
  // So that part-10 comes after part-9.
  std::ranges::sort(found, [](auto& a, auto& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  for (const std::string& each : found) {
    // A partition such as city=Oslo has a column that is not in its files.
    FL_CHECK(!names_folder || !is_folder(each),
             "{}: it is a folder within a folder; name the files with a pattern, such as '{}'",
             each, join_path(path, "*/*"));
    add_files(each, files);
  }
}

}  // namespace

std::vector<std::string> files_in(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) add_files(path, files);
  return files;
}

std::string name_of_input(const std::vector<std::string>& paths) {
  if (paths.size() > 1) return paths.front() + " to " + paths.back();
  return paths[0] == "-" ? "standard input" : paths[0];
}

}  // namespace fuseline::records

#include "records/files/shards.h"

#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "base/file.h"
#include "core/check.h"

namespace fuseline::records {
namespace {

// Markers, checksums and unfinished work have such names. What the user spelt out is wanted.
std::ptrdiff_t hidden_names_in(const std::filesystem::path& path) {
  return std::ranges::count_if(path,
                               [](auto& name) { return name.native().find_first_of("_.") == 0; });
}

void add_files(const std::string& path, std::vector<std::string>& files) {
  const bool is_pattern = path.find_first_of("*?[") != std::string::npos;
  const bool names_folder = path != "-" && is_folder(path);
  if (!names_folder && (!is_pattern || access(path.c_str(), F_OK) == 0))
    return files.push_back(path);

  std::vector<std::string> found;
  if (names_folder) {
    for (const std::string& name : names_in(path)) found.push_back(join_path(path, name));
  } else if (glob_t matches{}; glob(path.c_str(), GLOB_ERR, nullptr, &matches) == 0) {
    found.assign(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
    globfree(&matches);
  }
  std::erase_if(found, [&](auto& each) { return hidden_names_in(each) > hidden_names_in(path); });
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

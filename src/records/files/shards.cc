#include "records/files/shards.h"

#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "base/file.h"
#include "core/check.h"
#include "records/files/input_file.h"

namespace fuseline::records {
namespace {

// Markers, checksums and unfinished work have such names. What the user spelt out is wanted.
std::ptrdiff_t hidden_names_in(const std::filesystem::path& path) {
  return std::ranges::count_if(path,
                               [](auto& name) { return name.native().find_first_of("_.") == 0; });
}

// `paths` are what `parent` holds or matches.
std::vector<std::string> visible_in_order(std::vector<std::string> paths,
                                          const std::string& parent) {
  std::erase_if(paths, [&](auto& each) { return hidden_names_in(each) > hidden_names_in(parent); });
  // So that part-10 comes after part-9.
  std::ranges::sort(paths, [](auto& a, auto& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return paths;
}

std::vector<std::string> matches_of(const std::string& pattern) {
  std::vector<std::string> paths;
  if (glob_t matches{}; glob(pattern.c_str(), GLOB_ERR, nullptr, &matches) == 0) {
    paths.assign(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
    globfree(&matches);
  }
  return visible_in_order(std::move(paths), pattern);
}

std::vector<std::string> files_of_folder(const std::string& folder) {
  // Else it would pass for an empty partition.
  if (access(folder.c_str(), R_OK | X_OK) != 0)
    fail(ErrorCode::kFailedPrecondition, "{}: the folder cannot be read", folder);
  std::vector<std::string> entries;
  for (const std::string& name : names_in(folder)) {
    FL_CHECK(name != "_delta_log" && name != ".hoodie",
             "{}: it is a Delta or Hudi table, whose files also hold deleted rows; export it as "
             "plain Parquet",
             folder);
    entries.push_back(join_path(folder, name));
  }
  std::vector<std::string> files;
  const auto expect_no_folder = [&](bool is_allowed, const std::string& inner) {
    FL_CHECK(is_allowed,
             "{}: it is a folder within a folder; name the files with a pattern, such as '{}'",
             inner, join_path(folder, "*/*"));
  };
  std::string partition;
  for (const std::string& entry : visible_in_order(std::move(entries), folder)) {
    if (is_folder(entry)) {
      expect_no_folder(base_name(entry).find('=') != std::string_view::npos, entry);
      std::ranges::move(files_of_folder(partition = entry), std::back_inserter(files));
    } else {
      files.push_back(entry);
    }
  }
  // A partition such as city=Oslo has a column that is not in its files. Only Parquet's get it.
  const auto is_parquet = [](const std::string& file) {
    return format_of_path(file) == Format::kParquet || starts_as_parquet(file);
  };
  expect_no_folder(partition.empty() || std::ranges::all_of(files, is_parquet), partition);
  return files;
}

void add_files(const std::string& path, std::vector<std::string>& files) {
  const std::size_t before = files.size();
  if (path != kStandardStream && is_folder(path)) {
    std::ranges::move(files_of_folder(path), std::back_inserter(files));
  } else if (path.find_first_of("*?[") == std::string::npos || access(path.c_str(), F_OK) == 0) {
    files.push_back(path);
  } else {
    for (const std::string& match : matches_of(path)) add_files(match, files);
  }
  if (files.size() == before)
    fail(ErrorCode::kNotFound, "{}: found no file that can be read", path);
}

}  // namespace

std::vector<std::string> files_in(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) add_files(path, files);
  return files;
}

std::string name_of_input(const std::vector<std::string>& paths) {
  if (paths.size() > 1) return paths.front() + " to " + paths.back();
  return paths[0] == kStandardStream ? "standard input" : paths[0];
}

}  // namespace fuseline::records

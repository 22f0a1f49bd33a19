#include "cli/overwrites.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <vector>

#include "base/file.h"
#include "compiler/internal.h"
#include "fuseline/error.h"

namespace fuseline::cli {
namespace {

namespace fs = std::filesystem;

void add_files_beside(const fs::path& graph, std::vector<fs::path>& files) {
  const fs::path folder(folder_of(graph.native()));
  const std::string prefix = graph.stem();
  for (const std::string& name : names_in(folder)) {
    const bool is_weights = name == prefix + ".index" || name.starts_with(prefix + ".data-");
    const bool is_of_keras_folder = graph.filename() == "config.json" &&
                                    (name == "metadata.json" || name == "model.weights.h5");
    if (is_weights || is_of_keras_folder || name == "checkpoint" ||
        name.starts_with("saved_model.pb")) {
      files.push_back(folder / name);
    }
  }
  for (const char* inner : {"variables", "assets", "assets.extra"}) {
    std::error_code unreadable;
    for (fs::recursive_directory_iterator entry(folder / inner, unreadable), end; entry != end;
         entry.increment(unreadable)) {
      files.push_back(entry->path());
    }
  }
}

}  // namespace

bool is_same_file(const std::string& a, const std::string& b) {
  struct stat first{};
  struct stat second{};
  return stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 && S_ISREG(first.st_mode) &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool is_part_of_model(const std::string& file, const std::string& model_path) {
  std::string graph;
  try {
    graph = internal::graph_file_of(model_path);
  } catch (const Error&) {
    return false;  // Loading it will say why, before anything is written.
  }
  // Where the graph's file is a link, the rest may lie beside the link or beside its target.
  std::vector<fs::path> parts{graph};
  add_files_beside(graph, parts);
  add_files_beside(real_path(graph), parts);
  return std::ranges::any_of(parts, [&](const fs::path& part) { return is_same_file(part, file); });
}

}  // namespace fuseline::cli

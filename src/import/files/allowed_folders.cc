#include "import/files/allowed_folders.h"

#include <algorithm>

#include "base/file.h"
#include "core/check.h"

namespace fuseline::importer {

namespace {

bool is_digest(std::string_view name) {
  return name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace

AllowedFolders::AllowedFolders(const std::string& graph_file,
                               const std::vector<std::string>& asset_dirs) {
  const auto add_tree = [&](const std::string& folder) {
    searched_.push_back(folder);
    trees_.push_back(join_path(real_path(folder), ""));
  };
  add_tree(std::string(folder_of(graph_file)));
  const std::string target = real_path(graph_file);
  const std::string store(folder_of(target));
  if (join_path(store, "") != trees_[0]) {
    searched_.push_back(store);
    store_ = join_path(store, "");
    target_ = base_name(target);
  }
  for (const std::string& folder : asset_dirs) add_tree(absolute_path(folder));
}

// A model's author may have made the link, and its target may lie in a home folder. So that folder
// offers only what goes with the target by name.
bool AllowedFolders::belongs_to_target(std::string_view name) const {
  if (target_.starts_with("saved_model.pb")) {
    return name.starts_with("assets/") || name.starts_with("variables/");
  }
  // A cache of downloads names every file by its digest, and links to each from the model's folder.
  if (is_digest(target_)) return is_digest(name);
  const std::string prefix = target_.substr(0, target_.rfind('.'));
  return name == base_name(name) &&
         (name == prefix + ".index" || name.starts_with(prefix + ".data-"));
}

bool AllowedFolders::allows(const std::string& real) const {
  if (std::ranges::any_of(trees_,
                          [&](const std::string& tree) { return real.starts_with(tree); })) {
    return true;
  }
  return !store_.empty() && real.starts_with(store_) &&
         belongs_to_target(std::string_view(real).substr(store_.size()));
}

std::string AllowedFolders::resolve(const std::string& path) const {
  std::string real = real_path(path);
  // A path whose real one is too long comes back as it is, links and all.
  if (is_file(path) && (!has_real_path(path) || !allows(real))) {
    fail(ErrorCode::kFailedPrecondition,
         "it is {}outside the model's folder; add that folder to asset_dirs to allow it",
         real == path ? "" : fmt::format("a link to {}, ", real));
  }
  return real;
}

}  // namespace fuseline::importer

// The tables that a model loads from files of their own.
#include <algorithm>
#include <utility>

#include "import/resources.h"
#include "import/saved/addons_ops.h"

namespace fuseline::importer {

namespace {

bool is_addons_table(const SavedNode& node) {
  return node.find_attr("init_size") || node.find_attr("init_capacity");
}

}  // namespace

std::optional<TableFiles> Resources::files_loaded_by(const SetupWrite& write) {
  const SavedNode& node = write.write.site.node();
  if (addons_table_action(node.op) != "LoadFromFileSystem") return std::nullopt;
  const SavedNode* folder = write.tracer->constant_input(write.write, 1);
  const SavedNode* name = write.tracer->constant_input(write.write, 2);
  if (name == nullptr) {
    fail(ErrorCode::kUnimplemented, "{} ({}): expected a constant file name, but it is computed",
         node.name, node.op);
  }
  const auto text_of = [&](const SavedNode& given) {
    return std::string(constant(given).item<std::string_view>());
  };
  TableFiles files{.saved_folder = folder != nullptr ? text_of(*folder) : "",
                   .name = text_of(*name)};
  const Construct* around = write.write.site.scope->construct();
  if (node.bool_attr("load_entire_dir")) {
    files.shards = TableFiles::Shards::kAll;
  } else if (around != nullptr && around->is_conditional() && names_a_shard(files.name)) {
    files.shards = TableFiles::Shards::kAsSaver;
  }
  return files;
}

// In TensorFlow 1's style, the saver's Python code runs its branch, and the restore op does not.
std::optional<TableFiles> Resources::files_beside_restore_op(const SavedNode& table) {
  const Body& main = saved_graph_.main();
  const auto is_table = [&](TensorRef input) { return &main.nodes[input.node] == &table; };
  Tracer tracer(saved_graph_, {});
  for (std::int32_t i = 0; i < std::ssize(main.nodes); ++i) {
    if (main.nodes[i].role == Role::kIf && main.frames.of_node(i) == Frames::kTop &&
        std::ranges::any_of(main.nodes[i].inputs, is_table)) {
      tracer.run(i);
    }
  }
  for (const Write& write : tracer.writes()) {
    if (write.target != &table) continue;
    std::optional<TableFiles> files = files_loaded_by({&tracer, write});
    if (files && files->shards == TableFiles::Shards::kAsSaver) return files;
  }
  return std::nullopt;
}

// FileSystemSaver's restore op lists a folder, and then either loads each shard's own files or
// deals all their keys out with tf.data. That cannot run here, so all of it is one load.
void Resources::perform_with_files(SetupWrites writes, const SavedNode& node, ops::Table& table) {
  const auto load = [&](const TableFiles& files) {
    load_table_files(files, source_.checkpoint, source_.folders, table);
  };
  if (writes.empty() && is_addons_table(node)) {
    if (const std::optional<TableFiles> files = files_beside_restore_op(node)) load(*files);
  }
  const auto own = std::ranges::find_if(writes, [&](const SetupWrite& write) {
    const std::optional<TableFiles> files = files_loaded_by(write);
    return files && files->shards == TableFiles::Shards::kAsSaver;
  });
  if (own != writes.end()) {
    const auto is_savers = [&](const SetupWrite& write) { return write.tracer == own->tracer; };
    const auto first = std::ranges::find_if(writes, is_savers);
    perform({writes.begin(), first});
    load(*files_loaded_by(*own));
    writes = {std::find_if_not(first, writes.end(), is_savers), writes.end()};
  }
  auto pending = writes.begin();
  for (auto write = writes.begin(); write != writes.end(); ++write) {
    const std::optional<TableFiles> files = files_loaded_by(*write);
    if (!files) continue;
    perform({std::exchange(pending, write + 1), write});
    load(*files);
  }
  perform({pending, writes.end()});
}

}  // namespace fuseline::importer

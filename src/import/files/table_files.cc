#include "import/files/table_files.h"

#include <re2/re2.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "base/file.h"
#include "base/file_listener.h"
#include "core/check.h"
#include "core/interruption.h"
#include "core/messages.h"
#include "core/tensor_values.h"
#include "import/files/assets.h"
#include "ops/index_operands.h"

namespace fuseline::importer {
namespace {

constexpr std::string_view kKeysEnding = "-keys";
constexpr std::string_view kShardMark = "_mht_";

struct ShardCounts {
  int devices = 0;
  int processes = 0;
};

std::optional<ShardCounts> shard_counts(std::string_view name) {
  static const RE2 pattern(R"(_mht_\d+of(\d+)_rank\d+_size(\d+)$)");
  ShardCounts counts;
  const bool fits = RE2::PartialMatch(re2::StringPiece(name.data(), name.size()), pattern,
                                      &counts.devices, &counts.processes);
  return fits ? std::optional(counts) : std::nullopt;
}

// The names to read from a folder, without their endings.
std::vector<std::string> shards_in(const std::string& folder, const TableFiles& files) {
  const std::size_t mark = files.name.rfind(kShardMark);
  const std::string start =
      mark == std::string::npos ? files.name : files.name.substr(0, mark + kShardMark.size());
  std::vector<std::string> all;
  for (const std::string& name : names_in(folder)) {
    if (name.starts_with(start) && name.ends_with(kKeysEnding))
      all.push_back(name.substr(0, name.size() - kKeysEnding.size()));
  }
  if (files.shards == TableFiles::Shards::kAll) return all;
  if (files.shards == TableFiles::Shards::kAsSaver) {
    // Each key is only ever looked for in its own shard, so the others' keys do no harm in it.
    const ShardCounts wanted = *shard_counts(files.name);
    const std::int64_t alike = std::ranges::count_if(all, [&](const std::string& name) {
      return shard_counts(name).value_or(ShardCounts()).processes == wanted.processes;
    });
    if (alike != std::int64_t{wanted.devices} * wanted.processes) return all;
  }
  std::erase_if(all, [&](const std::string& name) { return name != files.name; });
  return all;
}

std::vector<std::string> folders_to_search(const TableFiles& files, const std::string& checkpoint,
                                           const AllowedFolders& folders) {
  std::vector<std::string> places;
  for (const std::string& ending : endings_of(files.saved_folder)) {
    for (const std::string& folder : folders.searched())
      places.push_back(join_path(folder, ending));
  }
  if (!checkpoint.empty()) {
    const std::string beside = join_path(folder_of(checkpoint), "TFRADynamicEmbedding");
    const std::string_view name = base_name(checkpoint);
    // That of "model.ckpt-100" has the same step.
    if (const std::size_t step = name.rfind('-'); step != std::string_view::npos)
      places.push_back(beside + std::string(name.substr(step)));
    places.push_back(beside);
  }
  places.insert(places.end(), folders.searched().begin(), folders.searched().end());
  return places;
}

// The rows of all these files, and how many each has.
std::pair<Tensor, std::vector<std::int64_t>> read_rows(const std::vector<std::string>& paths,
                                                       DType dtype, Shape shape,
                                                       const AllowedFolders& folders) {
  const std::uint64_t row_bytes = ops::checked_product(shape.element_count(), size_of(dtype));
  const auto with_file = [&](const std::string& path, const auto& use) {
    try {
      Interruption::poll_current();
      use(File(folders.resolve(path)));
    } catch (const Error& error) {
      rethrow_in_file(error, path);
    }
  };
  std::vector<std::int64_t> counts;
  std::int64_t total = 0;
  for (const std::string& path : paths) {
    with_file(path, [&](const File& file) {
      if (row_bytes == 0 || file.size() % row_bytes != 0) {
        fail(ErrorCode::kDataLoss, "expected entries of {} bytes each, but it has {} bytes",
             row_bytes, file.size());
      }
      total += counts.emplace_back(file.size() / row_bytes);
    });
  }
  shape.insert(0, total);
  Tensor rows = Tensor::uninitialized(dtype, shape);
  char* next = reinterpret_cast<char*>(rows.mutable_bytes());
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const std::size_t bytes = counts[i] * row_bytes;
    with_file(paths[i], [&](const File& file) { file.read(0, bytes, next); });
    FileListener::has_read(paths[i], {next, bytes});
    next += bytes;
  }
  if (dtype == DType::kBool) normalize_bools(rows);
  return {std::move(rows), std::move(counts)};
}

}  // namespace

bool names_a_shard(std::string_view name) { return shard_counts(name).has_value(); }

void load_table_files(const TableFiles& files, const std::string& checkpoint,
                      const AllowedFolders& folders, ops::Table& table) {
  if (table.key_dtype() == DType::kString || table.value_dtype() == DType::kString) {
    fail(ErrorCode::kUnimplemented,
         "table {} has strings, whose text its files do not hold; save it in the checkpoint",
         table.name());
  }
  for (const std::string& folder : folders_to_search(files, checkpoint, folders)) {
    std::vector<std::string> key_paths;
    std::vector<std::string> value_paths;
    for (const std::string& shard : shards_in(folder, files)) {
      key_paths.push_back(join_path(folder, shard + "-keys"));
      value_paths.push_back(join_path(folder, shard + "-values"));
    }
    if (key_paths.empty()) continue;
    const auto [keys, key_counts] = read_rows(key_paths, table.key_dtype(), {}, folders);
    const auto [values, value_counts] =
        read_rows(value_paths, table.value_dtype(), table.value_shape(), folders);
    for (std::size_t i = 0; i < key_paths.size(); ++i) {
      if (key_counts[i] == value_counts[i]) continue;
      fail(ErrorCode::kDataLoss, "{} has {} keys, but {} has {} values", key_paths[i],
           key_counts[i], value_paths[i], value_counts[i]);
    }
    return table.insert(keys, values);
  }
  fail(ErrorCode::kNotFound,
       "table {} is saved as {}-keys and -values, which are not in variables/TFRADynamicEmbedding "
       "or in {}; add their folder to asset_dirs",
       table.name(), files.name, listing(folders.searched()));
}

}  // namespace fuseline::importer

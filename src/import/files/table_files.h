#pragma once

#include <string>
#include <string_view>

#include "import/files/allowed_folders.h"
#include "ops/tables/table.h"

// Recommenders Addons may save a hash table beside the checkpoint, as NAME-keys and NAME-values.
// They hold the bare elements. The shards of a variable V are named V_mht_1of2_rank0_size1, for the
// first of two devices in the only process.
namespace fuseline::importer {

struct TableFiles {
  enum class Shards : std::uint8_t {
    kNamed,
    kAll,
    kAsSaver,  // The named one, unless the variable was saved in another number of shards.
  };

  std::string saved_folder;  // Empty if the graph derives it from the checkpoint's path.
  std::string name;
  Shards shards = Shards::kNamed;
};

// Whether it has all the parts of a shard's name.
bool names_a_shard(std::string_view name);

// Adds their entries to the table. Like an asset, they are looked for in `folders` alone.
void load_table_files(const TableFiles& files, const std::string& checkpoint,
                      const AllowedFolders& folders, ops::Table& table);

}  // namespace fuseline::importer

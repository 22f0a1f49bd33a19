#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/file.h"
#include "core/weight_arena.h"
#include "fuseline/tensor.h"
#include "import/files/allowed_folders.h"
#include "import/files/slices.h"
#include "import/files/sorted_table.h"

namespace fuseline::importer {

// A V2 checkpoint: PREFIX.index, which says where each tensor lies, and the PREFIX.data-* files.
// Every byte that is read is checked against its checksum. Errors name the file at fault.
class Checkpoint {
 public:
  Checkpoint(std::string prefix, AllowedFolders folders);

  bool contains(std::string_view key) const { return index_.contains(key); }
  // `slice` is spelled as a restore op spells it; empty for the whole tensor.
  Tensor read(std::string_view key, std::string_view slice = {});

 private:
  struct Entry;

  Entry find(std::string_view key, std::string_view name) const;
  std::string data_path(std::int64_t shard) const;
  // Throws unless it has the bytes that the entry needs.
  const File& shard_of(const Entry& entry, std::string_view name);
  Tensor read_stored(const Entry& entry, std::string_view name, WeightArena& arena);
  Tensor assemble(const Entry& entry, std::string_view name, const VariableSlice& wanted);

  std::string prefix_;
  AllowedFolders folders_;
  SortedTable index_;
  std::int64_t shard_count_ = 0;
  std::map<std::int64_t, File> shards_;
  WeightArena arena_;
};

}  // namespace fuseline::importer

// Parts: a block of an index's entries with its compression byte, a data file, a slice as a restore
// op spells it, and optionally the index's block of handles. The target adds the checksums.
#include "import/files/checkpoint.h"

#include <protozero/pbf_writer.hpp>

#include "base/tensor_proto.h"
#include "base/wire.h"
#include "core/memory_budget.h"
#include "fuzz/support/checksums.h"
#include "fuzz/support/fixture.h"
#include "fuzz/support/parts.h"
#include "fuzz/support/scratch.h"
#include "fuzz/support/target.h"

namespace fuseline::fuzz {
namespace {

std::string varints(std::initializer_list<std::uint64_t> numbers) {
  std::string bytes;
  for (const std::uint64_t number : numbers) protozero::add_varint_to_buffer(&bytes, number);
  return bytes;
}

// With no places to restart at, and no compression.
std::string plain_block(const importer::SortedTable& entries) {
  std::string block;
  for (const auto& [key, value] : entries) {
    block += varints({0, key.size(), value.size()}) + key + value;
  }
  return block.append(5, '\0');
}

std::string index_file(std::string_view entries, std::string handles) {
  if (handles.empty()) handles = plain_block({{"z", varints({0, entries.size() - 1})}});
  const std::string first = with_checksum(entries);
  std::string footer = varints({0, 0, first.size(), handles.size() - 1});
  footer.resize(40);
  return first + with_checksum(handles) + footer + "\x57\xFB\x80\x8B\x24\x75\x47\xDB";
}

// Of a field that is given twice, the last counts.
void append_right_checksum(std::string& entry, std::string_view data) {
  enum EntryField : std::uint32_t { kDType = 1, kShape, kShard, kOffset, kSize, kChecksum };
  take_bytes(data, find_field(entry, kOffset).varint);
  std::string_view stored = take_bytes(data, find_field(entry, kSize).varint);
  std::uint32_t crc = 0;
  if (find_dtype(find_field(entry, kDType).integer()) == DType::kString) {
    const Shape shape = read_shape(field_bytes(entry, kShape));
    for (std::int64_t left = shape.element_count(); left > 0; --left) {
      const std::uint64_t length = take_varint(stored);
      crc = crc32c(bytes_of_integer(length).substr(0, length >> 32U != 0 ? 8 : 4), crc);
    }
  }
  const std::uint32_t checksum = masked_crc(crc32c(stored, crc));
  protozero::pbf_writer(entry).add_fixed32(kChecksum, checksum);
}

void read_checkpoint(std::string_view bytes) {
  const MemoryBudget budget(*frugal_options().limits.load_memory, "load_memory");
  attempt([&] { importer::read_sorted_table(bytes); });
  const std::vector<std::string_view> parts = parts_of(bytes, 4);
  importer::SortedTable entries =
      importer::read_sorted_table(index_file(parts[0], std::string(parts[3])));
  for (auto& entry : entries) attempt([&] { append_right_checksum(entry.second, parts[1]); });

  write_scratch("weights.data-00000-of-00001", parts[1]);
  const std::string index = write_scratch("weights.index", index_file(plain_block(entries), ""));
  importer::Checkpoint checkpoint(index.substr(0, index.rfind('.')), {index, {}});
  for (const auto& entry : entries) {
    attempt([&] { checkpoint.read(entry.first); });
    attempt([&] { checkpoint.read(entry.first, parts[2]); });
  }
}

const Target kCheckpointTarget("checkpoint", read_checkpoint);

}  // namespace
}  // namespace fuseline::fuzz

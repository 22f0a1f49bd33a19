#include "import/files/sorted_table.h"

#include <snappy.h>

#include "base/crc32c.h"
#include "base/wire.h"
#include "core/check.h"

namespace fuseline::importer {
namespace {

constexpr std::size_t kFooterBytes = 48;
constexpr std::string_view kMagic = "\x57\xFB\x80\x8B\x24\x75\x47\xDB";
constexpr char kPlain = 0;
constexpr char kSnappy = 1;
// A writer spells out every 16th key, so keys take no more than 16 times the bytes of their block.
constexpr std::uint64_t kMostKeyGrowth = 64;

// The block at a handle, which is an offset and a size. Blocks do not overlap, so together they fit
// the `unread` bytes of the file.
std::string read_block(std::string_view file, std::string_view handle, std::size_t& unread) {
  take_bytes(file, take_varint(handle));
  const std::string_view stored = take_bytes(file, take_varint(handle));
  if (stored.size() > unread) fail(ErrorCode::kDataLoss, "damaged: its blocks overlap");
  unread -= stored.size();
  const std::string_view compression = take_bytes(file, 1);
  expect_checksum(crc32c(compression, crc32c(stored)), take_fixed32(file));
  if (compression[0] == kPlain) return std::string(stored);

  std::string block;
  if (compression[0] != kSnappy || !snappy::IsValidCompressedBuffer(stored.data(), stored.size()) ||
      !snappy::Uncompress(stored.data(), stored.size(), &block)) {
    fail(ErrorCode::kDataLoss, "damaged: expected a plain or Snappy block, but found neither");
  }
  return block;
}

// Each key is stored as what it adds to a prefix of the one before. A list of the places where
// that starts afresh ends the block; only a search would need it.
void add_entries(std::string_view block, SortedTable& table) {
  std::string_view tail = block.substr(block.size() < 4 ? 0 : block.size() - 4);
  const std::uint64_t trailer_bytes = (std::uint64_t{take_fixed32(tail)} + 1) * 4;
  if (trailer_bytes > block.size()) fail(ErrorCode::kDataLoss, "damaged: a block is too short");
  block.remove_suffix(trailer_bytes);

  std::string key;
  std::uint64_t room_for_keys = kMostKeyGrowth * block.size();
  while (!block.empty()) {
    const std::uint64_t shared = take_varint(block);
    const std::uint64_t added = take_varint(block);
    const std::uint64_t value_size = take_varint(block);
    if (shared > key.size()) fail(ErrorCode::kDataLoss, "damaged: a key has no beginning");
    key.resize(shared);
    key += take_bytes(block, added);
    if (key.size() > room_for_keys) fail(ErrorCode::kDataLoss, "damaged: its keys are too long");
    room_for_keys -= key.size();
    table.emplace_hint(table.end(), key, take_bytes(block, value_size));
  }
}

}  // namespace

SortedTable read_sorted_table(std::string_view file) {
  if (file.size() < kFooterBytes || !file.ends_with(kMagic)) {
    fail(ErrorCode::kDataLoss,
         "damaged or cut short: expected a checkpoint index, but its footer is missing");
  }
  std::string_view footer = file.substr(file.size() - kFooterBytes);
  take_varint(footer);  // The handle of a block of filters, which checkpoints leave empty.
  take_varint(footer);

  std::size_t unread = file.size();
  SortedTable blocks;
  add_entries(read_block(file, footer, unread), blocks);
  SortedTable table;
  for (const auto& [last_key, handle] : blocks)
    add_entries(read_block(file, handle, unread), table);
  return table;
}

}  // namespace fuseline::importer

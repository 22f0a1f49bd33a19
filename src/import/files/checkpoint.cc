#include "import/files/checkpoint.h"

#include <algorithm>
#include <limits>
#include <set>
#include <vector>

#include "base/crc32c.h"
#include "base/file_listener.h"
#include "base/tensor_proto.h"
#include "base/wire.h"
#include "core/check.h"
#include "core/memory_budget.h"
#include "core/tensor_values.h"

namespace fuseline::importer {
namespace {

// Each chunk is checksummed while it is still in the cache.
constexpr std::size_t kChunkBytes = std::size_t{384} << 10U;

struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint32_t checksum = 0;
};

// A string takes at least a byte, for its length.
void expect_stored_size(std::uint64_t size, DType dtype, const Shape& shape) {
  const std::size_t width = size_of(dtype);
  const auto count = static_cast<std::uint64_t>(shape.element_count());
  if (dtype == DType::kString ? size < count : size % width != 0 || size / width != count) {
    fail(ErrorCode::kDataLoss, "{} bytes cannot be a {}{}", size, dtype, shape);
  }
}

Tensor read_numbers(const File& file, const Extent& extent, DType dtype, const Shape& shape,
                    WeightArena& arena) {
  Tensor tensor = arena.allocate(dtype, shape);
  auto* const bytes = reinterpret_cast<char*>(tensor.mutable_bytes());
  std::uint32_t crc = 0;
  for (std::size_t done = 0; done < extent.size; done += kChunkBytes) {
    const std::size_t count = std::min<std::size_t>(kChunkBytes, extent.size - done);
    file.read(extent.offset + done, count, bytes + done);
    crc = crc32c({bytes + done, count}, crc);
  }
  expect_checksum(crc, extent.checksum);
  normalize_bools(tensor);
  return tensor;
}

// The lengths as varints, their checksum, and then the text. Checksums see fixed-width lengths.
Tensor read_checkpoint_strings(const File& file, const Extent& extent, const Shape& shape) {
  MemoryBudget::expect_room(extent.size + shape.element_count() * sizeof(std::string_view));
  std::string stored(extent.size, '\0');
  file.read(extent.offset, stored.size(), stored.data());

  std::string_view rest = stored;
  std::vector<std::uint64_t> lengths;
  std::uint32_t crc = 0;
  for (std::int64_t left = shape.element_count(); left > 0; --left) {
    const std::uint64_t length = lengths.emplace_back(take_varint(rest));
    const std::size_t width = length <= std::numeric_limits<std::uint32_t>::max() ? 4 : 8;
    crc = crc32c({reinterpret_cast<const char*>(&length), width}, crc);
  }
  expect_checksum(crc32c(rest, crc), extent.checksum);
  take_fixed32(rest);

  std::vector<std::string_view> strings;
  strings.reserve(lengths.size());
  for (const std::uint64_t length : lengths) strings.push_back(take_bytes(rest, length));
  return Tensor::from<std::string_view>(strings, shape);
}

}  // namespace

// A BundleEntryProto. A sliced tensor has no bytes of its own.
struct Checkpoint::Entry {
  DType dtype = DType::kInvalid;
  Shape shape;
  std::int64_t shard = 0;
  Extent extent;
  std::vector<std::string_view> slices;
};

Checkpoint::Checkpoint(std::string prefix, AllowedFolders folders)
    : prefix_(std::move(prefix)), folders_(std::move(folders)) {
  enum HeaderField : std::uint32_t { kShardCount = 1, kBigEndian = 2 };
  const std::string index_path = prefix_ + ".index";
  if (!is_file(index_path) && is_file(prefix_)) {
    fail(ErrorCode::kUnimplemented, "{}: expected a V2 checkpoint, but found the older V1 format",
         prefix_);
  }
  try {
    index_ = read_sorted_table(read_model_file(folders_.resolve(index_path)));
    const auto header = index_.find("");
    if (header == index_.end()) fail(ErrorCode::kDataLoss, "damaged: its header is missing");
    shard_count_ = find_field(header->second, kShardCount).integer();
    if (find_field(header->second, kBigEndian).varint != 0) {
      fail(ErrorCode::kUnimplemented, "a big-endian checkpoint is not supported");
    }
  } catch (const Error& error) {
    rethrow_in_file(error, index_path);
  }
}

Tensor Checkpoint::read(std::string_view key, std::string_view slice) {
  const Entry entry = find(key, key);
  const VariableSlice wanted = parse_slice(slice, entry.shape);
  if (size_of(entry.dtype) == 0) {
    fail(ErrorCode::kUnimplemented, "{}.index: {}: a stored {} is not supported", prefix_, key,
         entry.dtype);
  }
  if (entry.slices.empty() && wanted.size == entry.shape) return read_stored(entry, key, arena_);
  return assemble(entry, key, wanted);
}

Checkpoint::Entry Checkpoint::find(std::string_view key, std::string_view name) const {
  enum EntryField : std::uint32_t { kDType = 1, kShape, kShard, kOffset, kSize, kChecksum, kSlice };
  try {
    const auto found = index_.find(key);
    if (found == index_.end()) fail(ErrorCode::kNotFound, "the checkpoint lacks this tensor");
    const std::string_view message = found->second;
    std::string_view checksum = field_bytes(message, kChecksum);
    return {.dtype = read_dtype(find_field(message, kDType).integer()),
            .shape = read_shape(field_bytes(message, kShape)),
            .shard = find_field(message, kShard).integer(),
            .extent = {.offset = find_field(message, kOffset).varint,
                       .size = find_field(message, kSize).varint,
                       .checksum = checksum.empty() ? 0 : take_fixed32(checksum)},
            .slices = repeated_bytes(message, kSlice)};
  } catch (const Error& error) {
    rethrow_in_file(error, fmt::format("{}.index: {}", prefix_, name));
  }
}

std::string Checkpoint::data_path(std::int64_t shard) const {
  return fmt::format("{}.data-{:05}-of-{:05}", prefix_, shard, shard_count_);
}

const File& Checkpoint::shard_of(const Entry& entry, std::string_view name) {
  const std::string path = data_path(entry.shard);
  try {
    auto shard = shards_.find(entry.shard);
    if (shard == shards_.end())
      shard = shards_.try_emplace(entry.shard, folders_.resolve(path)).first;
    shard->second.expect_range(entry.extent.offset, entry.extent.size);
    expect_stored_size(entry.extent.size, entry.dtype, entry.shape);
    return shard->second;
  } catch (const Error& error) {
    rethrow_in_file(error, fmt::format("{}: {}", path, name));
  }
}

Tensor Checkpoint::read_stored(const Entry& entry, std::string_view name, WeightArena& arena) {
  const File& file = shard_of(entry, name);
  try {
    return entry.dtype == DType::kString
               ? read_checkpoint_strings(file, entry.extent, entry.shape)
               : read_numbers(file, entry.extent, entry.dtype, entry.shape, arena);
  } catch (const Error& error) {
    rethrow_in_file(error, fmt::format("{}: {}", data_path(entry.shard), name));
  }
}

Tensor Checkpoint::assemble(const Entry& entry, std::string_view name,
                            const VariableSlice& wanted) {
  struct Piece {
    VariableSlice stored;
    VariableSlice used;
    Entry entry;
  };
  std::vector<Piece> pieces;
  const auto add_piece = [&](const VariableSlice& stored, std::string_view key) {
    if (const auto used = intersect(stored, wanted)) {
      pieces.push_back({stored, *used, find(key, name)});
    }
  };
  if (entry.slices.empty()) add_piece(whole_slice(entry.shape), name);
  std::set<std::string> keys;
  for (const std::string_view message : entry.slices) {
    const StoredSlice stored = read_stored_slice(message, name, entry.shape);
    if (keys.insert(stored.key).second) add_piece(stored.slice, stored.key);
  }

  std::int64_t missing = wanted.size.element_count();
  for (const Piece& piece : pieces) {
    const bool fits = piece.entry.dtype == entry.dtype && piece.entry.shape == piece.stored.size;
    if (fits) missing -= piece.used.size.element_count();
    if (!fits || missing < 0) missing = -1;
  }
  if (missing != 0) {
    fail(ErrorCode::kDataLoss, "{}.index: {}: the stored slices do not make up the {} expected",
         prefix_, name, wanted.size);
  }
  if (pieces.size() == 1 && pieces[0].stored == wanted) {
    return read_stored(pieces[0].entry, name, arena_);
  }

  // So that nothing is allocated on the word of the index alone.
  for (const Piece& piece : pieces) shard_of(piece.entry, name);
  Tensor result = Tensor::zeros(entry.dtype, wanted.size);
  std::vector<Tensor> text_owners;
  for (const Piece& piece : pieces) {
    WeightArena scratch;
    const Tensor stored = read_stored(piece.entry, name, scratch);
    copy_slice(piece.used, stored, piece.stored, result, wanted);
    if (entry.dtype == DType::kString) text_owners.push_back(stored);
  }
  return text_owners.empty() ? result : result.clone();
}

}  // namespace fuseline::importer

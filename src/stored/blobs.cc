#include "stored/blobs.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>

#include "base/crc32c.h"
#include "core/interruption.h"
#include "core/machine_limits.h"
#include "core/tensor_values.h"
#include "stored/header.h"
#include "stored/message.h"

namespace fuseline::stored {
namespace {

struct BlobField {
  enum : std::uint32_t { kDType = 1, kCount, kChecksum, kLeast, kGreatest, kIsFinite };
};

// A piece is still in the cache when its checksum is taken.
constexpr std::uint64_t kPieceBytes = 256 << 10;
constexpr std::uint64_t kWrittenAtOnce = 64 << 20;
// Of a mapped file. A larger blob may be a table, which a load must not touch.
constexpr std::uint64_t kMostAlwaysChecked = 64 << 10;

std::string_view as_chars(const std::byte* bytes, std::uint64_t count) {
  return {reinterpret_cast<const char*>(bytes), count};
}

std::string_view zeros_after(std::uint64_t bytes) {
  static constexpr std::array<char, kAlignment> kZeros{};
  return {kZeros.data(), padding_after(bytes)};
}

template <typename Visit>
void for_each_piece(std::string_view bytes, std::uint64_t size, const Visit& visit) {
  for (std::uint64_t done = 0; done < bytes.size(); done += size) {
    Interruption::poll_current();
    visit(bytes.substr(done, size));
  }
}

std::uint32_t checksum_in_pieces(std::string_view bytes) {
  std::uint32_t checksum = 0;
  for_each_piece(bytes, kPieceBytes,
                 [&](std::string_view piece) { checksum = crc32c(piece, checksum); });
  return checksum;
}

Tensor allocate_blob(DType dtype, std::int64_t count, WeightArena& arena) {
  // A tensor's header would spill a round size into one more huge page.
  constexpr std::int64_t kLeastBytesApart = 4 << 20;
  const auto bytes = static_cast<std::int64_t>(count * size_of(dtype));
  if (bytes < kLeastBytesApart) return arena.allocate(dtype, {count});
  const auto block = std::make_shared<const Tensor>(allocate_lasting(bytes));
  return Tensor::borrow(dtype, {count}, block->bytes(), block);
}

}  // namespace

std::optional<BlobPlace> BlobWriter::find(const Tensor& elements) const {
  const auto after = by_address_.upper_bound(elements.bytes());
  if (after == by_address_.begin()) return std::nullopt;
  const auto& [start, seen] = *std::prev(after);
  const auto skipped =
      reinterpret_cast<std::uintptr_t>(elements.bytes()) - reinterpret_cast<std::uintptr_t>(start);
  const std::size_t width = size_of(elements.dtype());
  if (seen.elements.dtype() != elements.dtype() || skipped % width != 0 ||
      skipped + elements.byte_size() > seen.elements.byte_size()) {
    return std::nullopt;
  }
  return BlobPlace{seen.blob, static_cast<std::int64_t>(skipped / width)};
}

BlobPlace BlobWriter::add(const Tensor& elements) {
  if (const std::optional<BlobPlace> known = find(elements)) return *known;
  const Tensor flat = elements.reshaped({elements.size()});
  const std::int64_t blob = blob_equal_to(flat);
  by_address_.insert_or_assign(flat.bytes(), Seen{flat, blob});
  return {blob, 0};
}

std::int64_t BlobWriter::add_bytes(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return blob_equal_to(Tensor::borrow(DType::kUInt8, {std::ssize(*owner)}, owner->data(), owner));
}

std::int64_t BlobWriter::blob_equal_to(const Tensor& flat) {
  // Nothing can interrupt a save while it collects, so only the start is read here.
  const std::uint32_t start =
      crc32c(as_chars(flat.bytes(), flat.byte_size()).substr(0, kPieceBytes));
  for (auto [at, end] = by_start_.equal_range(start); at != end; ++at) {
    if (identical(blobs_[at->second], flat)) return at->second;
  }
  by_start_.emplace(start, count());
  blobs_.push_back(flat);
  return count() - 1;
}

std::string BlobWriter::record_of(std::int64_t blob) const {
  const Tensor& elements = blobs_[blob];
  const std::uint64_t size = elements.byte_size();
  const std::uint32_t checksum =
      crc32c(zeros_after(size), checksum_in_pieces(as_chars(elements.bytes(), size)));
  const ElementSummary summary = ElementSummary::measure(elements);
  return Message()
      .number(BlobField::kDType, encode_dtype(elements.dtype()))
      .number(BlobField::kCount, elements.size())
      .number(BlobField::kChecksum, checksum)
      .number(BlobField::kLeast, summary.least)
      .number(BlobField::kGreatest, summary.greatest)
      .number(BlobField::kIsFinite, summary.is_finite)
      .take();
}

void BlobWriter::write_all(OutputFile& file) const {
  for (const Tensor& elements : blobs_) {
    const std::uint64_t size = elements.byte_size();
    for_each_piece(as_chars(elements.bytes(), size), kWrittenAtOnce,
                   [&](std::string_view piece) { file.write(piece); });
    file.write(zeros_after(size));
  }
}

Blobs::Blobs(std::span<const std::string_view> records, std::uint64_t offset, const File& file) {
  for (const std::string_view record : records) {
    const Blob& blob = blobs_.emplace_back(
        Blob{.dtype = decode_dtype(field_number(record, BlobField::kDType)),
             .count = field_number(record, BlobField::kCount),
             .offset = offset,
             .checksum = static_cast<std::uint32_t>(field_number(record, BlobField::kChecksum)),
             .summary = {.least = field_number(record, BlobField::kLeast),
                         .greatest = field_number(record, BlobField::kGreatest),
                         .is_finite = field_flag(record, BlobField::kIsFinite)}});
    constexpr std::int64_t kMostElements = std::int64_t{1} << 56;
    expect_sound(size_of(blob.dtype) != 0 && blob.dtype != DType::kString && blob.count > 0 &&
                     blob.count <= kMostElements && blob.summary.least <= blob.summary.greatest,
                 "blob {} has {} elements of {}", blobs_.size() - 1, blob.count, blob.dtype);
    const std::uint64_t padded_size = blob.byte_size() + padding_after(blob.byte_size());
    file.expect_range(offset, padded_size);
    offset += padded_size;
  }
  expect_sound(offset == file.size(), "expected {} bytes, but the file has {}", offset,
               file.size());
}

void Blobs::Blob::expect_checksum(std::uint32_t found) const {
  expect_sound(found == checksum, "the {} bytes at offset {} do not match their checksum",
               byte_size(), offset);
}

// Without a destination, the bytes are only checked.
void Blobs::read_and_check(const File& file, Blob& blob, std::byte* destination) {
  const std::uint64_t size = blob.byte_size();
  std::vector<std::byte> scratch(destination == nullptr ? std::min(size, kPieceBytes) : 0);
  std::uint32_t checksum = 0;
  const auto read_piece = [&](std::uint64_t start, std::uint64_t count, std::byte* place) {
    file.read(blob.offset + start, count, place);
    checksum = crc32c(as_chars(place, count), checksum);
  };
  for (std::uint64_t done = 0; done < size; done += kPieceBytes) {
    read_piece(done, std::min(kPieceBytes, size - done),
               destination != nullptr ? destination + done : scratch.data());
  }
  std::array<std::byte, kAlignment> padding{};
  read_piece(size, padding_after(size), padding.data());
  blob.expect_checksum(checksum);
  blob.is_checked = true;
}

void Blobs::read(const File& file, std::int64_t kept, ops::WeightStore& store) {
  WeightArena arena;
  for (std::int64_t number = 0; number < count(); ++number) {
    Blob& blob = blobs_[number];
    if (number >= kept) {
      read_and_check(file, blob, nullptr);
      continue;
    }
    Tensor elements = allocate_blob(blob.dtype, blob.count, arena);
    read_and_check(file, blob, elements.mutable_bytes());
    normalize_bools(elements);
    if (is_floating(blob.dtype)) {
      blob.weights = store.keep(std::move(elements));
    } else {
      blob.elements = blob.summary.attach_to(elements);
    }
  }
  blobs_.resize(std::min(kept, count()));
}

void Blobs::map(const File& file) {
  mapping_ = file.map();
  mapped_bytes_ = file.size();
  // The system reads megabytes around each row, which pays only if they can stay in memory.
  if (mapped_bytes_ > usable_memory()) advise(MADV_RANDOM);
}

void Blobs::advise(int advice) const {
  madvise(std::const_pointer_cast<std::byte>(mapping_).get(), mapped_bytes_, advice);
}

void Blobs::check_mapped(const Blob& blob) const {
  const std::uint64_t size = blob.byte_size();
  blob.expect_checksum(
      checksum_in_pieces(as_chars(mapping_.get() + blob.offset, size + padding_after(size))));
}

void Blobs::check_once(Blob& blob) const {
  if (!blob.is_checked) check_mapped(blob);
  blob.is_checked = true;
}

void Blobs::check_all() const {
  if (!is_mapped()) return;
  advise(MADV_NORMAL);
  for (const Blob& blob : blobs_) check_mapped(blob);
}

Tensor Blobs::elements(std::int64_t number) {
  Blob& blob = numbered(blobs_, number, "blob");
  if (blob.weights) return blob.weights->get();
  if (blob.elements.defined()) return blob.elements;

  // A bool that is neither 0 nor 1 is not safe to read, so those are copied.
  const bool is_bool = blob.dtype == DType::kBool;
  if (is_bool || blob.byte_size() <= kMostAlwaysChecked) check_once(blob);
  Tensor mapped = Tensor::borrow(blob.dtype, {blob.count}, mapping_.get() + blob.offset, mapping_);
  if (is_bool) {
    mapped = mapped.clone();
    normalize_bools(mapped);
  }
  return blob.elements = blob.summary.attach_to(mapped);
}

std::string_view Blobs::bytes(std::int64_t number) {
  Blob& blob = numbered(blobs_, number, "blob");
  expect_sound(blob.dtype == DType::kUInt8, "expected bytes in blob {}, but found {}", number,
               blob.dtype);
  check_once(blob);
  return as_chars(elements(number).bytes(), blob.count);
}

}  // namespace fuseline::stored

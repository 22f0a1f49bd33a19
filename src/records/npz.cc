#include "records/npz.h"

#include <zip.h>

#include <algorithm>
#include <deque>
#include <exception>
#include <memory>

#include "base/conversion.h"
#include "core/check.h"
#include "core/context.h"
#include "core/memory_budget.h"
#include "records/empty_shapes.h"
#include "records/inputs.h"
#include "records/npy.h"
#include "records/spool.h"

namespace fuseline::records {
namespace {

constexpr std::string_view kArraySuffix = ".npy";
constexpr std::size_t kBlockBytes = 1 << 16;

template <auto kRelease>
struct Releaser {
  void operator()(auto* handle) const { kRelease(handle); }
};
using Source = std::unique_ptr<zip_source_t, Releaser<zip_source_free>>;
using Archive = std::unique_ptr<zip_t, Releaser<zip_discard>>;
using Member = std::unique_ptr<zip_file_t, Releaser<zip_fclose>>;

[[noreturn]] void refuse_archive(std::string_view reason) {
  fail(ErrorCode::kDataLoss, "expected an npz file, found a damaged one: {}", reason);
}

Source source_of(std::string_view bytes) {
  Source source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr));
  if (!source) throw std::bad_alloc();
  return source;
}

Archive open_archive(const Source& source, int flags) {
  zip_error_t error;
  zip_error_init(&error);
  Archive archive(zip_open_from_source(source.get(), flags, &error));
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (!archive) refuse_archive(reason);
  zip_source_keep(source.get());  // The archive now holds a reference too.
  return archive;
}

// Members do not overlap, so together they fit the `unread` bytes of the file.
void expect_believable(const zip_stat_t& stat, std::size_t& unread) {
  constexpr std::uint64_t kMostThatDeflateSaves = 1032;
  if (stat.comp_size > unread || stat.size / kMostThatDeflateSaves > stat.comp_size) {
    refuse_archive("it claims more bytes than it can hold");
  }
  unread -= stat.comp_size;
}

// [10^15,0] takes no bytes, but has rows without end. A real one has no more than its neighbours.
void expect_bounded_empty_arrays(const NamedArrays& arrays) {
  std::int64_t most = kMostUnstoredItems;
  for (const auto& [key, array] : arrays) most += array.size();
  for (const auto& [key, array] : arrays) {
    if (places_in(array.shape()) <= static_cast<double>(most)) continue;
    fail(ErrorCode::kResourceExhausted,
         "array '{}' is {}: it is empty, but its other sizes together are over the limit of {}",
         key, array.shape(), most);
  }
}

// As a tensor of bytes, so that a file that claims too much meets the memory limit.
Tensor read_member(zip_t* archive, const zip_stat_t& stat) {
  const Member member(zip_fopen_index(archive, stat.index, 0));
  if (!member) refuse_archive(zip_strerror(archive));
  Tensor bytes = Context().allocate(DType::kUInt8, {static_cast<std::int64_t>(stat.size)});
  // The checksum is compared by the read that finds the end.
  char extra = 0;
  if (zip_fread(member.get(), bytes.mutable_bytes(), stat.size) != bytes.size() ||
      zip_fread(member.get(), &extra, 1) != 0) {
    refuse_archive(zip_file_strerror(member.get()));
  }
  return bytes;
}

// A member that libzip reads, or the archive that it writes, through calls to this.
class Stream {
 public:
  Stream(const NpzMember* member, Spool* archive, std::exception_ptr& fault)
      : member_(member), archive_(archive), fault_(fault) {}

  Source source() {
    Source source(zip_source_function_create(answer, this, nullptr));
    if (!source) throw std::bad_alloc();
    return source;
  }

 private:
  static zip_int64_t answer(void* stream, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    auto& self = *static_cast<Stream*>(stream);
    try {
      return self.member_ != nullptr ? self.as_member(data, size, command)
                                     : self.as_archive(data, size, command);
    } catch (...) {
      self.fault_ = std::current_exception();
      return -1;
    }
  }

  zip_int64_t as_member(void* data, zip_uint64_t size, zip_source_cmd_t command) const {
    if (command == ZIP_SOURCE_SUPPORTS) return ZIP_SOURCE_SUPPORTS_READABLE;
    if (command == ZIP_SOURCE_READ)
      return static_cast<zip_int64_t>(member_->read(static_cast<char*>(data), size));
    return command == ZIP_SOURCE_STAT ? give_size(data, member_->size) : 0;
  }

  zip_int64_t as_archive(void* data, zip_uint64_t size, zip_source_cmd_t command) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT: return give_size(data, 0);
      case ZIP_SOURCE_TELL_WRITE: return archive_->position();
      case ZIP_SOURCE_WRITE:
        archive_->write({static_cast<const char*>(data), size});
        end_ = std::max(end_, archive_->position());
        return static_cast<zip_int64_t>(size);
      case ZIP_SOURCE_SEEK_WRITE:
        archive_->seek(
            zip_source_seek_compute_offset(archive_->position(), end_, data, size, nullptr));
        return 0;
      default: return 0;
    }
  }

  static zip_int64_t give_size(void* data, zip_uint64_t size) {
    auto* stat = static_cast<zip_stat_t*>(data);
    zip_stat_init(stat);
    stat->size = size;
    stat->valid |= ZIP_STAT_SIZE;
    return sizeof(zip_stat_t);
  }

  const NpzMember* member_;
  Spool* archive_;
  std::exception_ptr& fault_;  // An exception must not pass through libzip.
  std::int64_t end_ = 0;
};

}  // namespace

bool is_npz(std::string_view file) {
  return file.starts_with("PK\3\4") || file.starts_with("PK\5\6");  // The second is empty.
}

NamedArrays read_npz(std::string_view file) {
  const Source source = source_of(file);
  const Archive archive = open_archive(source, ZIP_RDONLY);
  NamedArrays arrays;
  std::size_t unread = file.size();
  const MemoryBudget budget(MemoryBudget::limit(), "memory");
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    zip_stat_t stat;
    if (zip_stat_index(archive.get(), i, 0, &stat) != 0)
      refuse_archive(zip_strerror(archive.get()));
    std::string_view key = stat.name;
    if (key.ends_with(kArraySuffix)) key.remove_suffix(kArraySuffix.size());
    try {
      expect_believable(stat, unread);
      const Tensor bytes = read_member(archive.get(), stat);
      arrays.emplace_back(
          key, read_npy({reinterpret_cast<const char*>(bytes.bytes()), bytes.byte_size()}));
    } catch (const Error& error) {
      rethrow_at(error, fmt::format("array '{}'", key));
    }
  }
  expect_bounded_empty_arrays(arrays);
  return arrays;
}

TensorMap as_inputs(const NamedArrays& arrays, std::span<const TensorSpec> inputs) {
  TensorMap tensors;
  for (const auto& [key, array] : arrays) {
    const TensorSpec& input = input_named(inputs, key);
    Tensor tensor;
    try {
      tensor = fit_tensor(array, input.dtype);
    } catch (const Error& error) {
      rethrow_at(error, fmt::format("input '{}'", key));
    }
    add_input(tensors, input, std::move(tensor));
  }
  return tensors;
}

// libzip goes back to fill in each member's checksum, so the archive is put together in a file.
void write_npz(std::span<const NpzMember> members,
               const std::function<void(std::string_view)>& sink) {
  std::exception_ptr fault;
  const auto expect = [&](bool succeeded) {
    if (fault) std::rethrow_exception(fault);
    if (!succeeded) fail(ErrorCode::kResourceExhausted, "the npz file could not be put together");
  };
  Spool spool;
  std::deque<Stream> streams;
  const Source target = streams.emplace_back(nullptr, &spool, fault).source();
  Archive archive = open_archive(target, ZIP_TRUNCATE);
  for (const NpzMember& member : members) {
    const Source array = streams.emplace_back(&member, nullptr, fault).source();
    const std::string name = member.name + std::string(kArraySuffix);
    const zip_int64_t index =
        zip_file_add(archive.get(), name.c_str(), array.get(), ZIP_FL_ENC_GUESS);
    expect(index >= 0);
    zip_source_keep(array.get());
    expect(zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0);
  }
  // Closing frees the archive, but only if it succeeds.
  zip_t* const closing = archive.release();
  if (zip_close(closing) != 0) archive.reset(closing);
  expect(archive == nullptr);

  spool.seek(0);
  std::string block(kBlockBytes, '\0');
  while (const std::size_t count = spool.read(block.data(), block.size()))
    sink({block.data(), count});
}

}  // namespace fuseline::records

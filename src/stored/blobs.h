#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "base/output_file.h"
#include "core/element_summary.h"
#include "core/weight_arena.h"
#include "ops/weights/weight_store.h"

// A blob is a flat array of numbers or bools, which can be used where it lies in the file.
namespace fuseline::stored {

struct BlobPlace {
  std::int64_t blob;
  std::int64_t first;  // An element.
};

// Holds on to the tensors that it is given, and copies none.
class BlobWriter {
 public:
  // A new blob, unless the elements are part of an earlier one, or equal all of one.
  BlobPlace add(const Tensor& elements);
  // Absent unless they are part of what has been added.
  std::optional<BlobPlace> find(const Tensor& elements) const;
  std::int64_t add_bytes(std::string bytes);

  std::int64_t count() const { return std::ssize(blobs_); }
  std::string record_of(std::int64_t blob) const;
  void write_all(OutputFile& file) const;

 private:
  struct Seen {
    Tensor elements;
    std::int64_t blob;
  };

  std::int64_t blob_equal_to(const Tensor& flat);

  std::vector<Tensor> blobs_;
  std::multimap<std::uint32_t, std::int64_t> by_start_;  // By the checksum of their first bytes.
  std::map<const std::byte*, Seen> by_address_;
};

// The blobs of an open file. For one thread at a time.
class Blobs {
 public:
  // Checks that blobs of these records are just the rest of the file. Then call read() or map().
  Blobs(std::span<const std::string_view> records, std::uint64_t offset, const File& file);

  // Checks every blob, and keeps the first `kept` in memory.
  void read(const File& file, std::int64_t kept, ops::WeightStore& store);
  // Reads nothing. Small blobs are checked when they are first asked for.
  void map(const File& file);

  std::int64_t count() const { return std::ssize(blobs_); }
  bool is_mapped() const { return mapping_ != nullptr; }
  Tensor elements(std::int64_t number);
  // Checked, however large. They last as long as this does.
  std::string_view bytes(std::int64_t number);
  // For a save, which goes on to read them all in order. Any thread may call it at any time.
  void check_all() const;

 private:
  struct Blob {
    DType dtype;
    std::int64_t count;
    std::uint64_t offset;
    std::uint32_t checksum;
    ElementSummary summary;
    bool is_checked = false;
    // One of these, once it is there. Weights give way to their packed form.
    Tensor elements{};
    std::shared_ptr<ops::StoredConstant> weights{};

    std::uint64_t byte_size() const { return count * size_of(dtype); }
    void expect_checksum(std::uint32_t found) const;
  };

  static void read_and_check(const File& file, Blob& blob, std::byte* destination);
  void check_mapped(const Blob& blob) const;
  void check_once(Blob& blob) const;
  void advise(int advice) const;

  std::vector<Blob> blobs_;
  std::shared_ptr<const std::byte> mapping_;
  std::uint64_t mapped_bytes_ = 0;
};

}  // namespace fuseline::stored

// One protobuf message: field 1 is a compiled file's directory, and each field 2 is a blob. The
// target adds the sizes and checksums, and makes the cache this build's.
#include "base/crc32c.h"
#include "fuzz/support/fixture.h"
#include "fuzz/support/proto_mutator.h"
#include "fuzz/support/scratch.h"
#include "fuzz/support/synthetic_run.h"
#include "fuzz/support/target.h"
#include "ops/registry.h"
#include "stored/cache.h"
#include "stored/directory.h"
#include "stored/header.h"
#include "stored/message.h"

namespace fuseline::fuzz {
namespace {

using stored::DirectoryField;
using stored::Message;

// Of a field that is given twice, the last counts.
std::string mended_blob_record(std::string_view record, std::string_view blob, std::string& file) {
  enum BlobField : std::uint32_t { kDType = 1, kCount, kChecksum };
  const DType dtype = stored::decode_dtype(stored::field_number(record, kDType));
  const std::size_t width = std::max<std::size_t>(size_of(dtype), 1);
  std::string padded(blob.substr(0, blob.size() / width * width));
  padded.append(stored::padding_after(padded.size()), '\0');
  file += padded;
  return std::string(record) + Message()
                                   .present_number(kCount, std::ssize(blob) / width)
                                   .present_number(kChecksum, crc32c(padded))
                                   .take();
}

std::string compiled_file_of(std::string_view input) {
  const std::vector<std::string_view> blobs = repeated_bytes(input, 2);
  const std::string key =
      Message().item(stored::CacheField::kKey, stored::cache_key({}, {}, {})).take();
  Message directory;
  std::string after;
  std::size_t next = 0;
  for (const WireField& field : WireFields(field_bytes(input, 1))) {
    if (field.is_varint) {
      directory.present_number(field.number, field.integer());
    } else if (field.number == DirectoryField::kCache) {
      directory.item(field.number, std::string(field.bytes) + key);
    } else if (field.number == DirectoryField::kBlobs && next < blobs.size()) {
      directory.item(field.number, mended_blob_record(field.bytes, blobs[next++], after));
    } else {
      directory.item(field.number, field.bytes);
    }
  }
  return stored::with_header(directory.take()) + after;
}

void load_compiled_file(std::string_view bytes) {
  const std::string path = write_scratch("model.fuseline", compiled_file_of(bytes));
  // Fused from the cache, fused anew, and unfused.
  std::vector<LoadOptions> ways(3, frugal_options());
  ways[0].mmap = true;
  ways[1].disable_passes = {"RowBlocksPass"};
  ways[2].fuse = false;
  for (const LoadOptions& options : ways) {
    attempt([&] {
      const Model model = Model::load(path, options);
      attempt([&] { model.session().state(); });
      for (const Signature& signature : model.signatures()) {
        attempt([&] { run_on_synthetic_inputs(model.with_signature(signature.name)); });
      }
    });
  }
}

std::size_t mutate_compiled_file(std::span<std::uint8_t> room, std::size_t size, unsigned seed,
                                 Target::ByteMutator mutate_bytes) {
  static const std::vector<std::string_view> kOpNames = [] {
    std::vector<std::string_view> names;
    for (const ops::RegisteredOp& op : ops::registered_ops()) names.push_back(op.spec->id.name());
    return names;
  }();
  return mutate_proto(room, size, seed, mutate_bytes, kOpNames);
}

const Target kCompiledTarget("compiled", load_compiled_file, mutate_compiled_file);

}  // namespace
}  // namespace fuseline::fuzz

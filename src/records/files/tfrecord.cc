#include "records/files/tfrecord.h"

#include <cstring>
#include <limits>

#include "base/crc32c.h"
#include "core/check.h"

namespace fuseline::records {
namespace {

constexpr std::size_t kChecksumBytes = sizeof(std::uint32_t);

template <typename T>
T load(std::string_view bytes) {
  T value = 0;
  bytes.copy(reinterpret_cast<char*>(&value), sizeof(value));
  return value;
}

bool ends_with_checksum(std::string_view bytes) {
  const std::size_t size = bytes.size() - kChecksumBytes;
  return masked_crc(crc32c(bytes.substr(0, size))) == load<std::uint32_t>(bytes.substr(size));
}

void expect(bool holds, std::string_view found) {
  if (!holds) fail(ErrorCode::kDataLoss, "expected a TFRecord record, found {}", found);
}

}  // namespace

bool is_tfrecord(std::string_view start) {
  return start.size() >= kTfRecordHeaderBytes &&
         ends_with_checksum(start.substr(0, kTfRecordHeaderBytes));
}

std::optional<std::string_view> next_tfrecord(Input& input) {
  const std::string_view header = input.peek(kTfRecordHeaderBytes);
  if (header.empty()) return std::nullopt;
  expect(header.size() >= kTfRecordHeaderBytes, "one that is cut short");
  expect(is_tfrecord(header), "bytes whose length fails its checksum");
  const auto length = load<std::uint64_t>(header);
  expect(length <= std::numeric_limits<std::int32_t>::max(), "one of over 2 GiB");

  const std::size_t size = kTfRecordHeaderBytes + length + kChecksumBytes;
  const std::string_view whole = input.peek(size);
  expect(whole.size() >= size, "one that is cut short");
  const std::string_view rest = whole.substr(kTfRecordHeaderBytes, length + kChecksumBytes);
  expect(ends_with_checksum(rest), "one that fails its checksum");
  input.skip(size);
  return rest.substr(0, length);
}

}  // namespace fuseline::records

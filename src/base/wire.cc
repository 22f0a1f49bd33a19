#include "base/wire.h"

#include <bit>
#include <cstring>
#include <protozero/types.hpp>
#include <protozero/varint.hpp>

#include "core/check.h"

namespace fuseline {

static_assert(std::endian::native == std::endian::little, "files are read in place");

std::uint64_t take_varint(std::string_view& bytes) {
  const char* position = bytes.data();
  try {
    const std::uint64_t value = protozero::decode_varint(&position, position + bytes.size());
    bytes.remove_prefix(position - bytes.data());
    return value;
  } catch (const protozero::exception&) {
    fail(ErrorCode::kDataLoss, "damaged or cut short: expected a number, but it has no end");
  }
}

std::string_view take_bytes(std::string_view& bytes, std::uint64_t count) {
  if (count > bytes.size()) {
    fail(ErrorCode::kDataLoss, "damaged or cut short: expected {} more bytes, but found {}", count,
         bytes.size());
  }
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

std::uint32_t take_fixed32(std::string_view& bytes) {
  std::uint32_t value = 0;
  const std::string_view taken = take_bytes(bytes, sizeof value);
  std::memcpy(&value, taken.data(), taken.size());
  return value;
}

WireFields& WireFields::operator++() {
  using WireType = protozero::pbf_wire_type;
  field_ = {};
  if (rest_.empty()) return *this;

  const std::uint64_t tag = take_varint(rest_);
  field_.number = static_cast<std::uint32_t>(tag >> 3U);
  switch (field_.number == 0 ? WireType::unknown : static_cast<WireType>(tag & 7U)) {
    case WireType::varint:
      field_.is_varint = true;
      field_.varint = take_varint(rest_);
      break;
    case WireType::length_delimited: {
      const std::uint64_t size = take_varint(rest_);
      field_.bytes = take_bytes(rest_, size);
      break;
    }
    case WireType::fixed32: field_.bytes = take_bytes(rest_, 4); break;
    case WireType::fixed64: field_.bytes = take_bytes(rest_, 8); break;
    default:
      fail(ErrorCode::kDataLoss,
           "damaged, or not a TensorFlow file: expected a protobuf field, but found the tag {}",
           tag);
  }
  return *this;
}

WireField find_field(std::string_view message, std::uint32_t number) {
  WireField last;
  for (const WireField& field : WireFields(message)) {
    if (field.number == number) last = field;
  }
  return last;
}

std::vector<std::string_view> repeated_bytes(std::string_view message, std::uint32_t number) {
  std::vector<std::string_view> found;
  for (const WireField& field : WireFields(message)) {
    if (field.number == number) found.push_back(field.bytes);
  }
  return found;
}

void append_integers(const WireField& field, std::vector<std::int64_t>& integers) {
  if (field.is_varint) integers.push_back(field.integer());
  for (std::string_view packed = field.bytes; !packed.empty();) {
    integers.push_back(static_cast<std::int64_t>(take_varint(packed)));
  }
}

MapEntry read_map_entry(std::string_view entry) {
  MapEntry read;
  for (const WireField& field : WireFields(entry)) {
    if (field.number == MapEntry::kKey) read.key = field.bytes;
    if (field.number == MapEntry::kValue) read.value = field.bytes;
  }
  return read;
}

}  // namespace fuseline

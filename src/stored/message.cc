#include "stored/message.h"

#include <algorithm>
#include <protozero/buffer_string.hpp>
#include <protozero/types.hpp>
#include <protozero/varint.hpp>

#include "base/tensor_proto.h"
#include "core/most_axes.h"

namespace fuseline::stored {
namespace {

using WireType = protozero::pbf_wire_type;

struct ShapeField {
  enum : std::uint32_t { kSizes = 1, kUnknownRank };
};

std::uint64_t tag_of(std::uint32_t field, WireType type) {
  return field << 3U | static_cast<std::uint32_t>(type);
}

}  // namespace

void Message::add_varint(std::uint64_t value) { protozero::add_varint_to_buffer(&bytes_, value); }

Message& Message::number(std::uint32_t field, std::int64_t value) {
  return value != 0 ? present_number(field, value) : *this;
}

Message& Message::bytes(std::uint32_t field, std::string_view value) {
  return value.empty() ? *this : item(field, value);
}

Message& Message::numbers(std::uint32_t field, std::span<const std::int64_t> values) {
  Message packed;
  for (const std::int64_t value : values) packed.add_varint(value);
  return bytes(field, packed.bytes_);
}

Message& Message::present_number(std::uint32_t field, std::int64_t value) {
  add_varint(tag_of(field, WireType::varint));
  add_varint(value);
  return *this;
}

Message& Message::present_float(std::uint32_t field, float value) {
  add_varint(tag_of(field, WireType::fixed32));
  bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  return *this;
}

Message& Message::item(std::uint32_t field, std::string_view value) {
  add_varint(tag_of(field, WireType::length_delimited));
  add_varint(value.size());
  bytes_ += value;
  return *this;
}

std::vector<std::int64_t> field_numbers(std::string_view message, std::uint32_t field) {
  std::vector<std::int64_t> numbers;
  for (const WireField& each : WireFields(message)) {
    if (each.number == field) append_integers(each, numbers);
  }
  return numbers;
}

std::vector<std::string> field_texts(std::string_view message, std::uint32_t field) {
  const std::vector<std::string_view> texts = repeated_bytes(message, field);
  return {texts.begin(), texts.end()};
}

std::int64_t encode_dtype(DType dtype) {
  return dtype == DType::kInvalid ? 0 : saved_dtype(dtype).code;
}

DType decode_dtype(std::int64_t code) { return code == 0 ? DType::kInvalid : read_dtype(code); }

std::string encode_shape(const PartialShape& shape) {
  if (!shape) return Message().number(ShapeField::kUnknownRank, 1).take();
  return Message().numbers(ShapeField::kSizes, *shape).take();
}

PartialShape decode_shape(std::string_view message) {
  if (field_flag(message, ShapeField::kUnknownRank)) return std::nullopt;
  std::vector<std::int64_t> sizes = field_numbers(message, ShapeField::kSizes);
  expect_sound(std::ssize(sizes) <= kMostAxes, "a shape has {} axes", sizes.size());
  for (std::int64_t& size : sizes) size = std::max<std::int64_t>(size, -1);
  return sizes;
}

}  // namespace fuseline::stored

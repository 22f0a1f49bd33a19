#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/wire.h"
#include "core/check.h"

// The records of a compiled file are protobuf messages, which docs/compiled-file.md specifies. The
// number of a field never changes, and is never used again.
namespace fuseline::stored {

// Writes fields in the order that they are given, so equal records have equal bytes.
class Message {
 public:
  // These three leave out a zero, or what is empty.
  Message& number(std::uint32_t field, std::int64_t value);
  Message& bytes(std::uint32_t field, std::string_view value);
  Message& numbers(std::uint32_t field, std::span<const std::int64_t> values);
  // These always write: for a repeated field, or one whose presence says something.
  Message& present_number(std::uint32_t field, std::int64_t value);
  Message& present_float(std::uint32_t field, float value);
  Message& item(std::uint32_t field, std::string_view value);

  std::string take() { return std::move(bytes_); }

 private:
  void add_varint(std::uint64_t value);

  std::string bytes_;
};

inline bool has_field(std::string_view message, std::uint32_t field) {
  return find_field(message, field).number != 0;
}
inline std::int64_t field_number(std::string_view message, std::uint32_t field) {
  return find_field(message, field).integer();
}
inline bool field_flag(std::string_view message, std::uint32_t field) {
  return field_number(message, field) != 0;
}
inline std::string field_text(std::string_view message, std::uint32_t field) {
  return std::string(field_bytes(message, field));
}
std::vector<std::int64_t> field_numbers(std::string_view message, std::uint32_t field);
std::vector<std::string> field_texts(std::string_view message, std::uint32_t field);

// For a record that no writer would have made.
template <typename... Args>
void expect_sound(bool holds, fmt::format_string<const Args&...> format, const Args&... args) {
  if (holds) return;
  fail(ErrorCode::kDataLoss, "damaged: {}", fmt::vformat(format, fmt::make_format_args(args...)));
}

// Throws kDataLoss unless there is such an item.
template <typename Items>
auto& numbered(Items& items, std::int64_t number, std::string_view what) {
  expect_sound(number >= 0 && number < std::ssize(items), "it names {} {} of {}", what, number,
               items.size());
  return items[number];
}

// By TensorFlow's numbers. That of DType::kInvalid is 0.
std::int64_t encode_dtype(DType dtype);
DType decode_dtype(std::int64_t code);

std::string encode_shape(const PartialShape& shape);
PartialShape decode_shape(std::string_view message);

}  // namespace fuseline::stored

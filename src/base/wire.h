#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

// Reading binary protobuf messages where they lie. Nothing is decoded or copied until it is asked
// for, so the weights and functions that a signature does not use cost nothing.
// Malformed bytes throw kDataLoss. protozero's pbf_reader would not say what it expected, and cuts
// a length to 32 bits.
namespace fuseline {

struct WireField {
  std::uint32_t number = 0;
  bool is_varint = false;
  std::uint64_t varint = 0;
  std::string_view bytes;  // A string, a message, a packed list or one fixed-width number.

  std::int64_t integer() const { return static_cast<std::int64_t>(varint); }
};

// A message's fields in order: for (const WireField& field : WireFields(message)) ...
class WireFields {
 public:
  struct End {};

  explicit WireFields(std::string_view message) : rest_(message) { ++*this; }

  WireFields begin() const { return *this; }
  static End end() { return {}; }
  const WireField& operator*() const { return field_; }
  WireFields& operator++();
  bool operator==(End /*end*/) const { return field_.number == 0; }

 private:
  std::string_view rest_;
  WireField field_;
};

// A singular field. Its number is 0 if the message lacks it.
WireField find_field(std::string_view message, std::uint32_t number);
inline std::string_view field_bytes(std::string_view message, std::uint32_t number) {
  return find_field(message, number).bytes;
}
std::vector<std::string_view> repeated_bytes(std::string_view message, std::uint32_t number);
// The numbers in one occurrence of a repeated field, packed or not.
void append_integers(const WireField& field, std::vector<std::int64_t>& integers);

struct MapEntry {
  enum Field : std::uint32_t { kKey = 1, kValue };

  std::string_view key;
  std::string_view value;
};
MapEntry read_map_entry(std::string_view entry);

// These consume the front of `bytes`.
std::uint64_t take_varint(std::string_view& bytes);
std::string_view take_bytes(std::string_view& bytes, std::uint64_t count);
std::uint32_t take_fixed32(std::string_view& bytes);

}  // namespace fuseline

#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "base/wire.h"

namespace fuseline::serving {

// A singular field that holds a message. Protobuf lets it come in parts, which mean what their
// bytes mean when joined. A field of one part is read where it lies.
class Submessage {
 public:
  Submessage() = default;
  // With several numbers, they are a oneof, and a part of one member drops those of another.
  Submessage(std::string_view parent, std::initializer_list<std::uint32_t> numbers) {
    for (const WireField& field : WireFields(parent)) {
      if (field.is_varint || std::ranges::count(numbers, field.number) == 0) continue;
      if (field.number != number_) {
        number_ = field.number;
        first_ = field.bytes;
        joined_.clear();
      } else {
        if (joined_.empty()) joined_ = first_;
        joined_ += field.bytes;
      }
    }
  }

  // 0 if the parent lacks it.
  std::uint32_t number() const { return number_; }
  // These last as long as both this and the parent.
  std::string_view bytes() const { return joined_.empty() ? first_ : joined_; }

 private:
  std::uint32_t number_ = 0;
  std::string_view first_;
  std::string joined_;
};

}  // namespace fuseline::serving

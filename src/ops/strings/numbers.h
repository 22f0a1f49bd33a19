#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <string_view>

#include "core/visit.h"
#include "fuseline/tensor.h"

namespace fuseline::ops {

// The numbers that text can be parsed as.
using ParsedTypes =
    TypeList<float, std::int64_t, std::int32_t, double, std::uint32_t, std::uint64_t>;

// An integer's decimal digits, on the stack.
class Digits {
 public:
  template <typename Integer>
  explicit Digits(Integer value) {
    size_ =
        std::to_chars(digits_.data(), digits_.data() + digits_.size(), value).ptr - digits_.data();
  }

  std::string_view text() const { return {digits_.data(), size_}; }

 private:
  std::array<char, 20> digits_;
  std::size_t size_;
};

// Sets one element of `out` to the number that `text` spells, or to `text` itself if `out` holds
// strings. Space around a number is ignored.
void parse_element(std::string_view text, Tensor& out, std::int64_t position);

}  // namespace fuseline::ops

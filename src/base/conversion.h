#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "fuseline/tensor.h"

// The one place where values take the dtype of a model's input, whatever they came in. All of it
// throws kInvalidArgument where a value would change by more than a float's rounding.
namespace fuseline {

// Any value of any integer dtype.
struct Integer {
  std::uint64_t magnitude = 0;
  bool is_negative = false;

  static Integer of(std::int64_t value) {
    const auto bits = static_cast<std::uint64_t>(value);
    return {value < 0 ? 0 - bits : bits, value < 0};
  }
};

// Nothing unless `value`, a float of the dtype `width`, is whole. Throws if it is so large that
// several integers round to it.
std::optional<Integer> whole_value(double value, DType width);
// Exact, for "3", "3.0" and "3e2" alike; nothing for other text. Throws for what programs write
// once they have rounded an integer, such as 1.2345e+06 or 12345678901234568.0.
std::optional<Integer> parse_integer(std::string_view text);

// The bits of `value` in an integer dtype, or bool.
std::int64_t fit_integer(Integer value, DType dtype);
// The nearest value of a floating-point dtype. Throws if that would make it infinite.
double fit_float(double value, DType dtype);

// Integers become other integers, and any number a float, as by those two. Nothing else converts,
// unless it is empty.
Tensor fit_tensor(const Tensor& tensor, DType dtype);

}  // namespace fuseline

#pragma once

#include <bit>
#include <cstdint>
#include <string>

#include "fuseline/value.h"

// The values that a trace holds as they are: None, bools, numbers, strings and dtypes.
namespace fuseline::eager {

template <typename... Kinds>
bool hold_equal(const Value& a, const Value& b) {
  return ((a.is<Kinds>() && b.is<Kinds>() && *a.get_if<Kinds>() == *b.get_if<Kinds>()) || ...);
}

// Whether one trace serves both. So NaN is itself, and -0.0 is not 0.0.
inline bool are_same_constant(const Value& a, const Value& b) {
  if (a.is<double>() && b.is<double>()) {
    return std::bit_cast<std::uint64_t>(a.as<double>()) ==
           std::bit_cast<std::uint64_t>(b.as<double>());
  }
  return (a.is_none() && b.is_none()) || hold_equal<bool, std::int64_t, std::string, DType>(a, b);
}

}  // namespace fuseline::eager

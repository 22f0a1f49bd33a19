#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/check.h"
#include "ops/math/rounded.h"

namespace fuseline::ops {

// How many of start, start + delta, ... come before `limit`: none if it lies the other way.
// Each step of the arithmetic is rounded to `Stored`.
template <typename T, typename Stored = T>
std::int64_t range_length(T start, T limit, T delta) {
  constexpr auto kMost = std::numeric_limits<std::int64_t>::max();
  FL_CHECK(delta != 0, "delta must not be 0");
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  if constexpr (std::is_integral_v<T>) {
    const auto distance = [](std::int64_t a, std::int64_t b) {
      return static_cast<std::uint64_t>(a < b ? b - a : a - b);
    };
    const std::uint64_t count = (distance(start, limit) - 1) / distance(0, delta) + 1;
    return count > kMost ? kMost : static_cast<std::int64_t>(count);
  } else {
    const T count = std::ceil(std::abs(rounded<Stored>(rounded<Stored>(limit - start) / delta)));
    FL_CHECK(count < static_cast<T>(kMost), "a range from {} to {} by {} is too long", start, limit,
             delta);
    return static_cast<std::int64_t>(count);
  }
}

}  // namespace fuseline::ops

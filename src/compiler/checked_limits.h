#pragma once

#include <cstdint>

#include "fuseline/limits.h"
#include "runtime/within_memory.h"

namespace fuseline {

// The limits on memory, with their defaults filled in.
struct CheckedLimits {
  // Throws kInvalidArgument unless every one of `limits` makes sense.
  explicit CheckedLimits(const Limits& limits);

  std::int64_t call_memory;
  std::int64_t load_memory;
};

template <typename Body>
auto within_load_memory(const CheckedLimits& limits, const Body& body) {
  return runtime::within_memory(limits.load_memory, "load_memory", body);
}

}  // namespace fuseline

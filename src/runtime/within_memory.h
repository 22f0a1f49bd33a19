#pragma once

#include <cstdint>
#include <new>
#include <stdexcept>

#include "core/check.h"
#include "core/memory_budget.h"

namespace fuseline::runtime {

// Runs body() within a limit on memory. Containers are outside that limit, and may still fail.
template <typename Body>
auto within_memory(std::int64_t limit, const char* name, const Body& body) {
  const MemoryBudget budget(limit, name);
  try {
    return body();
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::kResourceExhausted, "out of memory");
  } catch (const std::length_error&) {
    fail(ErrorCode::kResourceExhausted, "a size is too large for memory");
  }
}

}  // namespace fuseline::runtime

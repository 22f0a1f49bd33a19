#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "fuseline/tensor.h"

namespace fuseline {
struct ElementSummary;
}

namespace fuseline::detail {

inline constexpr std::size_t kAlignment = 64;

// The counted header of a tensor's memory. Memory of our own follows it in the same block.
struct alignas(kAlignment) Storage {
  std::atomic<std::int64_t> references{1};
  std::size_t bytes = 0;  // Of the block, as they were asked for.
  int size_class = 0;
  bool writable = true;
  std::shared_ptr<const void> owner;        // Of borrowed memory, or an Object.
  const ElementSummary* summary = nullptr;  // It lives as long as the owner.

  std::byte* payload() { return reinterpret_cast<std::byte*>(this + 1); }
};

// From the BlockCache. Throws kResourceExhausted, also past the thread's MemoryBudget or the limit
// of ProcessMemory.
Storage* allocate_storage(std::size_t payload_bytes);

}  // namespace fuseline::detail

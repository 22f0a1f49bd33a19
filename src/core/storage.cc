#include "core/storage.h"

#include <algorithm>
#include <new>

#include "core/block_cache.h"
#include "core/blocks.h"
#include "core/memory_budget.h"

namespace fuseline::detail {
namespace {

constexpr std::size_t kSmallestBlock = 2 * sizeof(Storage);
constexpr int kUncached = -1;

}  // namespace

Storage* allocate_storage(std::size_t payload_bytes) {
  const std::size_t bytes = sizeof(Storage) + payload_bytes;
  const int size_class = kExactBlocks || bytes > BlockCache::kLargestBlock
                             ? kUncached
                             : BlockCache::class_of(std::max(bytes, kSmallestBlock));
  MemoryBudget::spend(bytes);
  void* block = nullptr;
  try {
    block = size_class == kUncached ? new_block(bytes) : BlockCache::take(size_class);
  } catch (...) {
    MemoryBudget::refund(bytes);
    throw;
  }
  auto* storage = new (block) Storage;
  storage->bytes = bytes;
  storage->size_class = size_class;
  return storage;
}

void retain(Storage* storage) noexcept {
  storage->references.fetch_add(1, std::memory_order_relaxed);
}

void release(Storage* storage) noexcept {
  // The last holder needs no atomic write, and most tensors only ever have one.
  if (storage->references.load(std::memory_order_acquire) != 1 &&
      storage->references.fetch_sub(1, std::memory_order_acq_rel) != 1) {
    return;
  }
  const std::size_t bytes = storage->bytes;
  const int size_class = storage->size_class;
  MemoryBudget::refund(bytes);
  storage->~Storage();
  if (size_class == kUncached) return free_block(storage, bytes);
  BlockCache::give(storage, size_class);
}

}  // namespace fuseline::detail

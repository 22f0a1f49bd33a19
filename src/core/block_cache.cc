#include "core/block_cache.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <new>
#include <span>
#include <thread>
#include <utility>

#include "core/blocks.h"
#include "core/machine_limits.h"
#include "core/process_memory.h"

namespace fuseline {
namespace {

static_assert(BlockCache::bytes_in(BlockCache::class_of(1024)) == 1024 &&
              BlockCache::bytes_in(BlockCache::class_of(1025)) == 1280);

constexpr std::int64_t kMostShardBytes = std::int64_t{128} << 20U;
constexpr int kCacheShareOfLimit = 8;  // All shards together hold at most an eighth.
// So little is not worth starting a thread for.
constexpr std::int64_t kNegligibleShardBytes = std::int64_t{1} << 20U;
constexpr std::chrono::seconds kAgingInterval{1};

struct FreeBlock {
  FreeBlock* next;
};
using FreeLists = std::array<FreeBlock*, BlockCache::class_of(BlockCache::kLargestBlock) + 1>;

struct alignas(64) Shard {
  bool try_lock() { return !is_locked.exchange(true, std::memory_order_acquire); }
  void lock() {
    while (!try_lock()) std::this_thread::yield();
  }
  void unlock() { is_locked.store(false, std::memory_order_release); }

  std::int64_t size() const { return bytes.load(std::memory_order_relaxed); }
  void grow(std::int64_t more) { bytes.store(size() + more, std::memory_order_relaxed); }

  std::atomic<bool> is_locked = false;
  std::atomic<std::int64_t> bytes = 0;  // Written under the lock.
  FreeLists recent{};
  FreeLists aged{};  // Not taken since the last aging.
};

constinit std::atomic<bool> is_aging = false;
constinit thread_local Shard* home_shard = nullptr;

// They are never destroyed, as tensors are freed until the very end of the process.
std::span<Shard> shards() {
  static const std::span<Shard> all = [] {
    const auto count = static_cast<std::size_t>(std::min(usable_cores(), kMostThreads));
    pthread_atfork([] { std::ranges::for_each(shards(), &Shard::lock); },
                   [] { std::ranges::for_each(shards(), &Shard::unlock); },
                   [] {
                     std::ranges::for_each(shards(), &Shard::unlock);
                     is_aging = false;
                   });
    return std::span(new Shard[count], count);
  }();
  return all;
}

// A thread stays with one shard, whose blocks are warm in its core's cache, until it meets another
// thread there. Null if all are in use.
[[gnu::noinline]] Shard* move_to_free_shard() {
  static constinit std::atomic<std::size_t> threads_placed = 0;
  const std::span<Shard> all = shards();
  const std::size_t first = home_shard != nullptr ? home_shard - all.data() + 1 : threads_placed++;
  for (std::size_t i = first; i < first + all.size(); ++i) {
    if (all[i % all.size()].try_lock()) return home_shard = &all[i % all.size()];
  }
  return nullptr;
}

Shard* lock_shard() {
  Shard* shard = home_shard;
  return shard != nullptr && shard->try_lock() ? shard : move_to_free_shard();
}

// Frees the aged blocks, and makes the recent ones aged. Returns whether any are left.
bool age(Shard& shard) {
  shard.lock();
  const FreeLists unused = std::exchange(shard.aged, std::exchange(shard.recent, {}));
  shard.unlock();
  std::int64_t freed = 0;
  for (int size_class = 0; size_class < std::ssize(unused); ++size_class) {
    const std::size_t bytes = BlockCache::bytes_in(size_class);
    for (FreeBlock* block = unused[size_class]; block != nullptr;) {
      free_block(std::exchange(block, block->next), bytes);
      freed += static_cast<std::int64_t>(bytes);
    }
  }
  ProcessMemory::count_for_thread(freed);  // They do not count as this thread's memory.
  shard.lock();
  shard.grow(-freed);
  shard.unlock();
  return shard.size() > 0;
}

void* age_until_empty(void* /*unused*/) {
  const auto is_large = [](const Shard& shard) { return shard.size() > kNegligibleShardBytes; };
  do {
    do {
      std::this_thread::sleep_for(kAgingInterval);
    } while (std::ranges::count_if(shards(), age) > 0);
    trim_heap();
    is_aging = false;
  } while (std::ranges::any_of(shards(), is_large) && !is_aging.exchange(true));
  return nullptr;
}

// The thread takes no signals, which belong to the program that Fuseline is a part of.
void start_aging() {
  if (is_aging.exchange(true)) return;
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  if (pthread_t thread{}; pthread_create(&thread, nullptr, age_until_empty, nullptr) == 0) {
    pthread_detach(thread);
  } else {
    is_aging = false;
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

bool may_hold(std::int64_t bytes) {
  if (bytes <= kNegligibleShardBytes) return true;
  return bytes <= kMostShardBytes &&
         bytes * std::ssize(shards()) * kCacheShareOfLimit <= ProcessMemory::limit();
}

}  // namespace

void* BlockCache::take(int size_class) {
  const auto bytes = static_cast<std::int64_t>(bytes_in(size_class));
  if (Shard* shard = lock_shard()) {
    FreeBlock*& recent = shard->recent[size_class];
    FreeBlock*& list = recent != nullptr ? recent : shard->aged[size_class];
    FreeBlock* block = list;
    if (block != nullptr) {
      list = block->next;
      shard->grow(-bytes);
    }
    shard->unlock();
    if (block != nullptr) {
      ProcessMemory::count_for_thread(bytes);
      return block;
    }
  }
  return new_block(bytes);
}

void BlockCache::give(void* block, int size_class) noexcept {
  const auto bytes = static_cast<std::int64_t>(bytes_in(size_class));
  Shard* shard = lock_shard();
  if (shard == nullptr) return free_block(block, bytes);
  const std::int64_t size = shard->size() + bytes;
  const bool is_kept = may_hold(size);
  if (is_kept) {
    shard->recent[size_class] = new (block) FreeBlock{shard->recent[size_class]};
    shard->grow(bytes);
  }
  shard->unlock();
  if (!is_kept) return free_block(block, bytes);
  ProcessMemory::count_for_thread(-bytes);
  if (size > kNegligibleShardBytes && !is_aging.load(std::memory_order_relaxed)) start_aging();
}

std::int64_t BlockCache::cached_bytes() {
  std::int64_t total = 0;
  for (const Shard& shard : shards()) total += shard.size();
  return total;
}

void BlockCache::clear() noexcept {
  for (Shard& shard : shards()) {
    if (shard.size() > 0 && age(shard)) age(shard);
  }
}

}  // namespace fuseline

#include "core/process_memory.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "core/block_cache.h"
#include "core/check.h"
#include "core/machine_limits.h"

namespace fuseline {
namespace {

// The count is split, so that threads seldom write one cache line. It is written in every malloc()
// of the server, so nothing here may need a constructor or allocate.
struct alignas(64) Stripe {
  std::atomic<std::int64_t> bytes = 0;
};
constinit std::array<Stripe, 32> stripes;
constinit std::atomic<unsigned> stripes_dealt = 0;
constinit std::atomic<std::int64_t> chosen_limit = 0;

bool fits(std::int64_t bytes) {
  const MemoryShare* share = MemoryShare::current();
  return ProcessMemory::limit() - ProcessMemory::used() - bytes >=
         (share != nullptr ? share->left_free_after(bytes) : 0);
}

}  // namespace

constinit thread_local ProcessMemory::OfThread ProcessMemory::of_thread_{};

std::int64_t ProcessMemory::limit() {
  const std::int64_t chosen = chosen_limit.load(std::memory_order_relaxed);
  return chosen != 0 ? chosen : static_cast<std::int64_t>(usable_memory());
}

void ProcessMemory::set_limit(std::int64_t bytes) { chosen_limit = bytes; }

std::int64_t ProcessMemory::used() {
  std::int64_t total = 0;
  for (const Stripe& stripe : stripes) total += stripe.bytes.load();
  return total;
}

bool ProcessMemory::has_room(std::uint64_t bytes) {
  if (std::cmp_greater(bytes, limit())) return false;
  if (fits(static_cast<std::int64_t>(bytes))) return true;
  BlockCache::clear();
  return fits(static_cast<std::int64_t>(bytes));
}

void ProcessMemory::expect_room(std::uint64_t bytes) {
  if (!has_room(bytes)) refuse(bytes);
}

bool ProcessMemory::try_take(std::uint64_t bytes) {
  // Asking first keeps a hopeless size out of the count, where it would fail other threads.
  if (!has_room(bytes)) return false;
  count(static_cast<std::int64_t>(bytes));
  if (has_room(0)) return true;
  count(-static_cast<std::int64_t>(bytes));
  return false;
}

void ProcessMemory::refuse(std::uint64_t bytes) {
  const MemoryShare* share = of_thread_.share;
  fail(ErrorCode::kResourceExhausted,
       "no room for {} bytes{}: the process uses {} of its memory limit of {}", bytes,
       share != nullptr
           ? fmt::format(" on top of {}, with some left for other requests", share->held())
           : "",
       used(), limit());
}

std::atomic<std::int64_t>& ProcessMemory::deal_stripe() noexcept {
  return stripes[stripes_dealt++ % stripes.size()].bytes;
}

void ProcessMemory::count_for_thread(std::int64_t bytes) noexcept { of_thread_.taken += bytes; }

MemoryShare::MemoryShare(const Options& options)
    : outer_(std::exchange(ProcessMemory::of_thread_.share, this)),
      origin_(ProcessMemory::of_thread_.taken - options.held),
      most_left_free_(options.most_left_free) {}

MemoryShare::~MemoryShare() { ProcessMemory::of_thread_.share = outer_; }

const MemoryShare* MemoryShare::current() { return ProcessMemory::of_thread_.share; }

std::int64_t MemoryShare::held() const {
  return std::max<std::int64_t>(ProcessMemory::of_thread_.taken - origin_, 0);
}

std::int64_t MemoryShare::left_free_after(std::int64_t bytes) const {
  return std::min(held() + bytes, most_left_free_);
}

}  // namespace fuseline

#include "serving/program/heap.h"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <new>

#include "core/blocks.h"
#include "core/process_memory.h"

// glibc's own names for its allocator. A preloaded jemalloc, tcmalloc or mimalloc takes these too.
extern "C" {
void* __libc_malloc(std::size_t bytes);
void* __libc_calloc(std::size_t count, std::size_t bytes_each);
void* __libc_realloc(void* block, std::size_t bytes);
void* __libc_memalign(std::size_t alignment, std::size_t bytes);
void __libc_free(void* block);
}

namespace fuseline::serving {
namespace {

// Code does not expect a small allocation to fail, and whatever grows large makes large ones.
constexpr std::int64_t kSmallestLarge = 32 << 10;
constexpr std::int64_t kWorthTrimming = 8 << 20;
constexpr std::int64_t kNegligibleHoles = 1 << 20;
constexpr int kHolesShareOfRoom = 8;

// Before the limit is set, asking for it would allocate.
constinit std::atomic<bool> is_watching_holes = false;
// The large blocks that were freed since the last trim. Some have been used again.
constinit std::atomic<std::int64_t> most_in_holes = 0;

std::int64_t size_of_block(void* block) {
  return static_cast<std::int64_t>(malloc_usable_size(block));
}

// A freed block leaves the count at once, but its pages stay in its thread's arena, where other
// threads cannot use them. A burst of requests could pass the limit that way before settle() looks.
void keep_holes_within_room(std::int64_t freed) {
  if (!is_watching_holes) return;
  const std::int64_t holes = most_in_holes += freed;
  if (holes <= kNegligibleHoles) return;
  if (holes * kHolesShareOfRoom <= ProcessMemory::limit() - ProcessMemory::used()) return;
  if (most_in_holes.exchange(0) > kNegligibleHoles) trim_heap();
}

void count_change(std::int64_t bytes) {
  ProcessMemory::count(bytes);
  if (std::abs(bytes) >= kSmallestLarge) keep_holes_within_room(std::max<std::int64_t>(-bytes, 0));
}

void* counted(void* block) {
  count_change(size_of_block(block));
  return block;
}

void* new_or_refuse(std::size_t bytes) {
  const bool is_limited = bytes >= kSmallestLarge && MemoryShare::current() != nullptr;
  if (is_limited && !ProcessMemory::try_take(bytes)) throw std::bad_alloc();
  void* block = counted(__libc_malloc(bytes));
  if (is_limited) ProcessMemory::count(-static_cast<std::int64_t>(bytes));
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

// Pages of files are left out, as the system can take those back.
std::int64_t resident_bytes() {
  std::int64_t mapped = 0;
  std::int64_t resident = 0;
  std::int64_t of_files = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident >> of_files;
  return (resident - of_files) * sysconf(_SC_PAGESIZE);
}

}  // namespace

Heap::Heap() {
  // Left alone, glibc raises both with each large block that is freed, and then holds on to the
  // memory of unloaded models. Lower ones would fault in fresh pages for each large request.
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 2 << 20);
  is_watching_holes = true;
}

void Heap::settle() {
  std::int64_t unreported = unreported_bytes();
  least_unreported_ = std::min(least_unreported_, unreported);
  if (unreported > least_unreported_ + kWorthTrimming) {
    trim_heap();
    least_unreported_ = unreported = unreported_bytes();
  }
  unreported = std::max<std::int64_t>(unreported, 0);
  ProcessMemory::count(unreported - counted_);
  counted_ = unreported;
}

// Other threads allocate and free meanwhile, which must not look like unreported memory.
std::int64_t Heap::unreported_bytes() const {
  const std::int64_t before = ProcessMemory::used();
  const std::int64_t resident = resident_bytes();
  return resident - (std::max(before, ProcessMemory::used()) - counted_);
}

}  // namespace fuseline::serving

// These take the place of the C library's in every library of the process.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

using fuseline::serving::count_change;
using fuseline::serving::counted;
using fuseline::serving::size_of_block;

void* malloc(std::size_t bytes) noexcept { return counted(__libc_malloc(bytes)); }

void* calloc(std::size_t count, std::size_t bytes_each) noexcept {
  return counted(__libc_calloc(count, bytes_each));
}

void* realloc(void* block, std::size_t bytes) noexcept {
  const std::int64_t before = size_of_block(block);
  void* moved = __libc_realloc(block, bytes);
  if (moved != nullptr || bytes == 0) count_change(size_of_block(moved) - before);
  return moved;
}

void* memalign(std::size_t alignment, std::size_t bytes) noexcept {
  return counted(__libc_memalign(alignment, bytes));
}

void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  return memalign(alignment, bytes);
}

int posix_memalign(void** block, std::size_t alignment, std::size_t bytes) noexcept {
  if (!std::has_single_bit(alignment) || alignment < sizeof(void*)) return EINVAL;
  void* made = memalign(alignment, bytes);
  if (made == nullptr) return ENOMEM;
  *block = made;
  return 0;
}

void free(void* block) noexcept {
  if (block == nullptr) return;
  const std::int64_t bytes = size_of_block(block);
  __libc_free(block);
  count_change(-bytes);
}

}  // extern "C"

void* operator new(std::size_t bytes) { return fuseline::serving::new_or_refuse(bytes); }
void* operator new[](std::size_t bytes) { return fuseline::serving::new_or_refuse(bytes); }
void operator delete(void* block) noexcept { free(block); }
void operator delete[](void* block) noexcept { free(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { free(block); }
void operator delete[](void* block, std::size_t /*bytes*/) noexcept { free(block); }
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

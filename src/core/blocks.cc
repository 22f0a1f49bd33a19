#include "core/blocks.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <memory>

#include "core/check.h"
#include "core/process_memory.h"
#include "core/storage.h"

namespace fuseline {
namespace {

// From this size a block has pages of its own, as malloc() would keep them long after it is freed.
constexpr std::size_t kSmallestMappedBlock = std::size_t{256} << 10U;
constexpr std::size_t kLargestPage = std::size_t{64} << 10U;  // Of any system, huge ones aside.
constexpr std::size_t kHugePage = std::size_t{2} << 20U;

bool is_mapped(std::size_t bytes) { return !kExactBlocks && bytes >= kSmallestMappedBlock; }

std::size_t whole_pages(std::size_t bytes) {
  return (bytes + kLargestPage - 1) / kLargestPage * kLargestPage;
}

// Huge pages spare a large embedding table a TLB miss on every row.
void* map_pages(std::size_t bytes) {
  const std::size_t slack = bytes >= 2 * kHugePage ? kHugePage : 0;
  void* pages =
      mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  if (slack == 0) return pages;
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(pages) % kHugePage;
  std::byte* block = static_cast<std::byte*>(pages) + skipped;
  if (skipped > 0) munmap(pages, skipped);
  munmap(block + bytes, slack - skipped);
  madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

}  // namespace

void* new_block(std::size_t bytes) {
  void* block = nullptr;
  if (is_mapped(bytes)) {
    if (!ProcessMemory::try_take(bytes)) ProcessMemory::refuse(bytes);
    block = map_pages(whole_pages(bytes));
    if (block == nullptr) ProcessMemory::count(-static_cast<std::int64_t>(bytes));
  } else {
    ProcessMemory::expect_room(bytes);
    if (posix_memalign(&block, detail::kAlignment, bytes) != 0) block = nullptr;
  }
  if (block == nullptr) fail(ErrorCode::kResourceExhausted, "could not allocate {} bytes", bytes);
  return block;
}

void free_block(void* block, std::size_t bytes) noexcept {
  if (!is_mapped(bytes)) return std::free(block);
  munmap(block, whole_pages(bytes));
  ProcessMemory::count(-static_cast<std::int64_t>(bytes));
}

void discard_pages(void* start, std::size_t bytes) noexcept {
  static const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  if (std::align(page, page, start, bytes) != nullptr) {
    madvise(start, bytes / page * page, MADV_DONTNEED);
  }
}

void trim_heap() noexcept {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace fuseline

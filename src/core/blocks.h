#pragma once

#include <cstddef>

// Blocks of memory for tensors, from the system and back to it.
namespace fuseline {

// AddressSanitizer sees overruns and stale pointers only in heap blocks of the exact size.
#if defined(__SANITIZE_ADDRESS__)
inline constexpr bool kExactBlocks = true;
#elif defined(__has_feature)
inline constexpr bool kExactBlocks = __has_feature(address_sanitizer);
#else
inline constexpr bool kExactBlocks = false;
#endif

// Aligned to a cache line. Throws kResourceExhausted, also if ProcessMemory has no room.
void* new_block(std::size_t bytes);
void free_block(void* block, std::size_t bytes) noexcept;

// Hands back the whole pages among these bytes, which nobody may read again.
void discard_pages(void* start, std::size_t bytes) noexcept;

// Hands the heap's free pages back to the system.
void trim_heap() noexcept;

}  // namespace fuseline

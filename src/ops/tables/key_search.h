#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "ops/deadline_checker.h"
#include "ops/tables/key_index.h"
#include "ops/tables/key_list.h"

// Searching an index for many keys, and making the index that a compiled file holds.
namespace fuseline::ops {

// Keys are searched for in blocks, a step at a time, so that their cache misses overlap.
inline constexpr std::int64_t kKeysAtOnce = 64;
// The keys of a smaller table are likely in cache, and fetching them ahead would be wasted.
inline constexpr std::int64_t kMostCachedKeys = 1 << 13;

// Finds each of `given` among the `size` keys that `index` has under hash_of().
template <typename T, typename Held, typename HashOf>
void find_keys(const KeyList<T>& given, const Held& held, std::int64_t size, const KeyIndex& index,
               const HashOf& hash_of, std::span<std::int64_t> entries, DeadlineChecker& deadline) {
  constexpr bool kIsText = std::is_same_v<T, std::string_view>;
  std::array<std::uint64_t, kKeysAtOnce> hashes;
  for (std::int64_t first = 0; first < std::ssize(entries); first += kKeysAtOnce) {
    const std::int64_t count = std::min(kKeysAtOnce, std::ssize(entries) - first);
    const std::span<std::int64_t> found = entries.subspan(first, count);
    for (std::int64_t i = 0; i < count; ++i) {
      for (std::int64_t k = 0; k < given.width; ++k) {
        if constexpr (kIsText) {
          deadline.step(given.element(first + i, k).size());
        } else {
          deadline.step();
        }
      }
      index.prefetch(hashes[i] = hash_of(first + i));
    }
    if (size > kMostCachedKeys) {
      for (std::int64_t i = 0; i < count; ++i) {
        const std::int64_t likely = index.find(hashes[i], [](std::int64_t) { return true; });
        __builtin_prefetch(held.address(found[i] = std::max<std::int64_t>(likely, 0)));
      }
      if constexpr (kIsText) {
        for (const std::int64_t likely : found) {
          // Texts are compared 32 bytes at a time, which often reaches into the next cache line.
          const std::string_view text = held.element(likely);
          const auto start = reinterpret_cast<std::uintptr_t>(text.data());
          for (const std::uintptr_t byte : {start, start + std::max<std::size_t>(text.size(), 31)})
            __builtin_prefetch(std::bit_cast<const char*>(byte));
        }
      }
    }
    for (std::int64_t i = 0; i < count; ++i) {
      found[i] = index.find(hashes[i],
                            [&](std::int64_t entry) { return held.is(entry, given, first + i); });
    }
  }
}

// Nothing if, under this seed, a search would have to go too far.
template <typename T>
std::optional<KeyIndex> flat_index(const KeyList<T>& keys, std::int64_t size, std::uint64_t seed) {
  KeyIndex index(size);
  for (std::int64_t entry = 0; entry < size; ++entry) {
    if (index.insert(keys.flat_hash(entry, seed), entry) >= KeyIndex::kMostStoredProbes) return {};
  }
  return index;
}

}  // namespace fuseline::ops

#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

namespace fuseline {

// The process's freed tensor blocks, kept so that a model in steady state neither calls malloc()
// nor faults pages in. It has a shard for each core, however many threads there are, and a thread
// of its own frees the blocks that have lain unused for a second or two.
//
// One arena for a whole call would not do: sizes in sparse models are known only as each op runs,
// and outputs could not leave the call without a copy.
class BlockCache {
 public:
  static constexpr std::size_t kLargestBlock = std::size_t{32} << 20U;

  // Four classes for each power of two, so a block is at most a quarter larger than was asked for.
  static constexpr int class_of(std::size_t bytes) {
    const int octave = static_cast<int>(std::bit_width(bytes - 1)) - 3;
    return 4 * octave + static_cast<int>(((bytes - 1) >> octave) & 3U);
  }
  static constexpr std::size_t bytes_in(int size_class) {
    return static_cast<std::size_t>(5 + size_class % 4) << (size_class / 4);
  }

  // A cached block, or else a new_block().
  static void* take(int size_class);
  // Keeps the block, or frees it.
  static void give(void* block, int size_class) noexcept;

  static std::int64_t cached_bytes();
  static void clear() noexcept;
};

}  // namespace fuseline

#pragma once

#include <cstdint>

namespace fuseline::kernels {

// `count` items of an index, from some streams of adjacent items that start `gap` apart. Each
// stream gives as many as the others.
struct ItemBlock {
  std::int64_t first;
  std::int64_t count;
  std::int64_t streams = 1;
  std::int64_t gap = 1;

  std::int64_t each() const { return count / streams; }
  // When the streams take turns, and when they come one after another.
  std::int64_t dealt_item(std::int64_t index) const {
    return first + index / streams + index % streams * gap;
  }
  std::int64_t stacked_item(std::int64_t index) const {
    return first + index % each() + index / each() * gap;
  }
};

}  // namespace fuseline::kernels

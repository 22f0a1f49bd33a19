#pragma once

#include <cstdint>

namespace fuseline::kernels {

// `count` items of an index, dealt in turn from some streams of adjacent items that start `gap`
// apart. Each stream gives as many as the others.
struct ItemBlock {
  std::int64_t first;
  std::int64_t count;
  std::int64_t streams = 1;
  std::int64_t gap = 1;

  std::int64_t item(std::int64_t index) const {
    return first + index / streams + index % streams * gap;
  }

  // Writes item() of each index.
  void list(std::int64_t* items) const {
    for (std::int64_t turn = 0, turns = count / streams; turn < turns; ++turn) {
      for (std::int64_t stream = 0; stream < streams; ++stream)
        *items++ = first + turn + stream * gap;
    }
  }
};

}  // namespace fuseline::kernels

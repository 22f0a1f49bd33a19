#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "fuseline/tensor.h"

namespace fuseline {

// Packs a model's middle-sized weights side by side into slabs of huge pages. Each alone is too
// small for a huge page, yet hundreds of such tables overflow the TLB, and fault in slowly at load.
// A slab lives as long as any tensor in it, but each tensor gives its pages back when it dies.
class WeightArena {
 public:
  // Uninitialised, for the caller to fill before sharing it.
  Tensor allocate(DType dtype, const Shape& shape);

 private:
  std::shared_ptr<Tensor> slab_;
  std::size_t used_ = 0;
  std::size_t handed_out_ = 0;
};

// Uninitialised memory that a model keeps for life. A block of the cache may be a quarter larger
// than was asked for; this one is not.
Tensor allocate_lasting(std::int64_t bytes);

}  // namespace fuseline

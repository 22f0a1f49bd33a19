#pragma once

#include <cstdint>
#include <span>

#include "fuseline/half.h"
#include "kernels/embedding_bag.h"

// Tables of float32 rows that are held in 8 or 16 bits.
namespace fuseline::kernels {

// An element is code * step + offset. The product is exact, so every CPU gives the same bits.
struct RowScale {
  BFloat16 offset;
  BFloat16 step;
};

// Up to here, no step or sum of codes times a step can overflow.
inline constexpr float kLargestInByteRows = 1e30F;

struct NarrowRows {
  DType dtype = DType::kInt8;  // Or kFloat16, which has no scales.
  const void* codes = nullptr;
  // A RowScale for each row. Or a float, if it `divides` the codes.
  const void* scales = nullptr;
  bool divides = false;
  std::int64_t rows = 0;
  std::int64_t width = 0;

  // A column that reads these rows, and has no bags yet.
  BagColumn column() const;
  // The ids must be in range.
  void widen(std::span<const std::int64_t> ids, float* out) const;
};

// Gives the same codes on every target, and zeros for zeros when a row has nothing else. The
// elements are at most kLargestInByteRows in size, and `width` is not 0.
void round_to_bytes(std::span<const float> rows, std::int64_t width, std::int8_t* codes,
                    RowScale* scales);

}  // namespace fuseline::kernels

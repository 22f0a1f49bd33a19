#pragma once

#include <cstdint>

#include "core/context.h"
#include "kernels/narrow_rows.h"
#include "kernels/packed_weights.h"

namespace fuseline::kernels {

// For each query, the k items with the highest dot(query, item) + bias[item], in the order of
// kernels/shortlist.h. The scores of the others are never stored.
struct Retrieval {
  MatrixView queries;  // One in each row, of adjacent floats.
  const float* bias = nullptr;
  std::int64_t k = 1;  // From 1 to the number of items, which is at most kMostRanked.
  float* scores = nullptr;
  std::int64_t* positions = nullptr;
};

// In wider rows, a query would have under 8 bits for each term if no sum is to overflow.
inline constexpr std::int64_t kWidestNarrowItems = 1 << 16;

// All give the same bits on any number of threads, and equal scores to equal items.

// For items in the rows of a matrix, which is read where it lies.
void retrieve(const Context& context, const Retrieval& retrieval, const MatrixView& items);
// The same for narrow rows, whose scales do not divide.
void retrieve(const Context& context, const Retrieval& retrieval, const NarrowRows& items);
// For items in the columns of packed weights.
void retrieve(const Context& context, const Retrieval& retrieval, const PackedWeights& items);

}  // namespace fuseline::kernels

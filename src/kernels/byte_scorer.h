#pragma once

#include <cstdint>
#include <vector>

#include "kernels/item_block.h"
#include "kernels/matrix.h"
#include "kernels/narrow_rows.h"

namespace fuseline::kernels {

// Queries that are rounded to 16 bits, each with a scale of its own, and laid out for this CPU.
struct RoundedQueries {
  // A few queries lie one after another, in vectors of which the last overlaps the one before. More
  // lie across the lanes of panels, two terms to a lane, and are padded with ones that score NaN.
  bool is_in_panels = false;
  std::int64_t count = 0;
  std::vector<std::int16_t> codes{};
  std::vector<float> scales{};
  std::vector<float> sums{};  // Of each query's elements, which an item's offset multiplies.
};

// Scores the items of an 8-bit index where they lie, for kernels/retrieval.cc. The dot products are
// exact integers, so a query gets the same bits in any batch. Queries of 8 bits would double the
// variance of a score, and one query waits for memory either way.
class ByteScorer {
 public:
  static constexpr std::int64_t kMostItems = 512;
  // Wider rows leave a query too few levels, if no sum is to overflow.
  static constexpr std::int64_t kWidest = 8192;

  static bool suits(const NarrowRows& items) {
    return items.dtype == DType::kInt8 && !items.divides && items.width <= kWidest;
  }

  ByteScorer(const MatrixView& queries, const NarrowRows& items, const float* bias);

  std::int64_t items() const { return items_.rows; }
  std::int64_t block_items() const { return queries_.is_in_panels ? 96 : kMostItems; }
  std::int64_t runs() const { return queries_.is_in_panels ? 1 : queries_.count; }
  std::int64_t width() const { return queries_.is_in_panels ? queries_.count : 1; }
  std::int64_t streams() const { return 4; }

  void score(const ItemBlock& block, float* scores) const;

 private:
  RoundedQueries queries_;
  NarrowRows items_;
  const float* bias_;
};

}  // namespace fuseline::kernels

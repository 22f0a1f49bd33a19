#pragma once

#include <cstdint>
#include <vector>

#include "fuseline/tensor.h"
#include "kernels/item_block.h"
#include "kernels/matrix.h"
#include "kernels/narrow_rows.h"

namespace fuseline::kernels {

// Queries as this CPU multiplies them with an index: floats for 16 bits, and integers for 8.
struct ArrangedQueries {
  // A few queries lie one after another, in vectors of which the last overlaps the one before. More
  // lie across the lanes of panels, and are padded with ones that score NaN.
  bool is_in_panels = false;
  std::int64_t count = 0;
  Tensor terms{};
  std::vector<float> scales{};
  std::vector<float> sums{};  // Of each query's elements, which an item's offset multiplies.
};

// Scores the items of a narrow index where they lie, for kernels/retrieval.cc. In 8 bits the dot
// products are exact integers, so a query gets the same bits in any batch. Its terms have 16 bits:
// with 8 a score would have twice the variance, and one query waits for memory either way.
class NarrowScorer {
 public:
  static constexpr std::int64_t kMostItems = 512;

  NarrowScorer(const MatrixView& queries, const NarrowRows& items, const float* bias);

  std::int64_t items() const { return items_.rows; }
  std::int64_t block_items() const { return queries_.is_in_panels ? 96 : kMostItems; }
  std::int64_t runs() const { return queries_.is_in_panels ? 1 : queries_.count; }
  std::int64_t width() const { return queries_.is_in_panels ? queries_.count : 1; }
  // On Zen 3, one query over 64 MB takes 2.9 ms so, and 3.8 in one stream.
  std::int64_t streams() const { return 4; }
  static std::int64_t item(const ItemBlock& block, std::int64_t i) { return block.stacked_item(i); }

  void score(const ItemBlock& block, float* scores) const;

 private:
  ArrangedQueries queries_;
  NarrowRows items_;
  const float* bias_;
};

}  // namespace fuseline::kernels

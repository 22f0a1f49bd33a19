#include "kernels/interactions.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/interactions.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include "kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {
namespace {

using Tag = hn::ScalableTag<float>;
constexpr std::int64_t kLanes = hn::MaxLanes(Tag());

HWY_INLINE float dot(const float* a, const float* b, std::int64_t count) {
  const Tag d;
  auto sums = hn::Zero(d);
  std::int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    sums = hn::MulAdd(hn::LoadU(d, a + i), hn::LoadU(d, b + i), sums);
  }
  if (const std::int64_t rest = count - i; rest > 0) {
    sums = hn::MulAdd(load_first(d, a + i, rest), load_first(d, b + i, rest), sums);
  }
  return hn::GetLane(hn::SumOfLanes(d, sums));
}

// kVectors whole vectors from `column` of one matrix, or with kVectors of 0, the columns left over.
template <bool kHasRowWeights, int kVectors>
HWY_INLINE void sum_strip(const ProductSums& matrix, std::int64_t column) {
  const Tag d;
  constexpr int kSums = kVectors == 0 ? 1 : kVectors;
  const std::int64_t rest = matrix.columns - column;
  hn::Vec<Tag> sums[kSums];
  for (auto& sum : sums) sum = hn::Zero(d);
  for (std::int64_t row = 0; row < matrix.rows; ++row) {
    for (int v = 0; v < kSums; ++v) {
      const std::int64_t at = row * matrix.columns + column + v * kLanes;
      const auto a =
          kVectors == 0 ? load_first(d, matrix.a + at, rest) : hn::LoadU(d, matrix.a + at);
      if constexpr (kHasRowWeights) {
        sums[v] = hn::MulAdd(a, hn::Set(d, matrix.b[row]), sums[v]);
      } else if constexpr (kVectors == 0) {
        sums[v] = hn::MulAdd(a, load_first(d, matrix.b + at, rest), sums[v]);
      } else {
        sums[v] = hn::MulAdd(a, hn::LoadU(d, matrix.b + at), sums[v]);
      }
    }
  }
  if constexpr (kVectors == 0) store_first(sums[0], d, matrix.out + column, rest);
  for (int v = 0; v < kVectors; ++v) hn::StoreU(sums[v], d, matrix.out + column + v * kLanes);
}

template <bool kHasRowWeights>
void sum_columns(ProductSums next) {
  const std::int64_t columns = next.columns;
  for (std::int64_t m = 0; m < next.matrices; ++m) {
    std::int64_t c = 0;
    for (; c + 4 * kLanes <= columns; c += 4 * kLanes) sum_strip<kHasRowWeights, 4>(next, c);
    for (; c + 2 * kLanes <= columns; c += 2 * kLanes) sum_strip<kHasRowWeights, 2>(next, c);
    for (; c + kLanes <= columns; c += kLanes) sum_strip<kHasRowWeights, 1>(next, c);
    if (c < columns) sum_strip<kHasRowWeights, 0>(next, c);
    next.a += next.rows * columns;
    next.b += next.rows * (kHasRowWeights ? 1 : columns);
    next.out += columns;
  }
}

void sum_products_impl(const ProductSums& sums) {
  if (sums.columns != 1) {
    return sums.has_row_weights ? sum_columns<true>(sums) : sum_columns<false>(sums);
  }
  for (std::int64_t m = 0; m < sums.matrices; ++m) {
    sums.out[m] = dot(sums.a + m * sums.rows, sums.b + m * sums.rows, sums.rows);
  }
}

// The sum of the lanes of each vector.
HWY_INLINE void store_totals(const hn::Vec<Tag> (&sums)[kDotsAtOnce], float* to) {
  const Tag d;
#if FL_HAS_LANES
  const auto even =
      hn::Add(hn::InterleaveLower(d, sums[0], sums[2]), hn::InterleaveUpper(d, sums[0], sums[2]));
  const auto odd =
      hn::Add(hn::InterleaveLower(d, sums[1], sums[3]), hn::InterleaveUpper(d, sums[1], sums[3]));
  store_sum_of_blocks(
      d, hn::Add(hn::InterleaveLower(d, even, odd), hn::InterleaveUpper(d, even, odd)), to);
#else
  for (int i = 0; i < kDotsAtOnce; ++i) hn::StoreU(sums[i], d, to + i);
#endif
}

// Eight sums cover the latency of two multiply-add units.
struct DotTile {
  const float* left[2];
  const float* right[kDotsAtOnce];
};

template <bool kIsWhole>
HWY_INLINE void add_terms(const DotTile& tile, std::int64_t at, std::int64_t lanes,
                          hn::Vec<Tag> (&sums)[2][kDotsAtOnce]) {
  const Tag d;
  const auto first =
      kIsWhole ? hn::LoadU(d, tile.left[0] + at) : load_first(d, tile.left[0] + at, lanes);
  const auto second =
      kIsWhole ? hn::LoadU(d, tile.left[1] + at) : load_first(d, tile.left[1] + at, lanes);
  HWY_UNROLL(4)
  for (int j = 0; j < kDotsAtOnce; ++j) {
    const auto other =
        kIsWhole ? hn::LoadU(d, tile.right[j] + at) : load_first(d, tile.right[j] + at, lanes);
    sums[0][j] = hn::MulAdd(first, other, sums[0][j]);
    sums[1][j] = hn::MulAdd(second, other, sums[1][j]);
  }
}

// The vectors run along the fields. Packing them for the usual tiles took twice as long in all, for
// 28 fields of 64 on Zen 3.
void dot_with_each_other_impl(const MatrixView& fields, MutableRows dots) {
  const ConstRows rows{fields.data, fields.row_stride};
  const std::int64_t last = fields.rows - 1;
  const std::int64_t width = fields.columns;
  for (std::int64_t j = 0; j <= last; j += kDotsAtOnce) {
    DotTile tile{};
    for (int n = 0; n < kDotsAtOnce; ++n) tile.right[n] = rows[std::min(j + n, last)];
    for (std::int64_t i = j; i <= last; i += 2) {
      tile.left[0] = rows[i];
      tile.left[1] = rows[std::min(i + 1, last)];
      hn::Vec<Tag> sums[2][kDotsAtOnce];
      HWY_UNROLL(4)
      for (int n = 0; n < kDotsAtOnce; ++n) sums[0][n] = sums[1][n] = hn::Zero(Tag());
      std::int64_t at = 0;
      for (; at + kLanes <= width; at += kLanes) add_terms<true>(tile, at, kLanes, sums);
      if (at < width) add_terms<false>(tile, at, width - at, sums);
      store_totals(sums[0], dots[i] + j);
      store_totals(sums[1], dots[i + 1] + j);
    }
  }
}

void multiply_in_place_impl(MutableRows c, ConstRows factors, std::int64_t rows,
                            std::int64_t columns) {
  const Tag d;
  for (std::int64_t r = 0; r < rows; ++r) {
    std::int64_t n = 0;
    for (; n + kLanes <= columns; n += kLanes) {
      hn::StoreU(hn::Mul(hn::LoadU(d, c[r] + n), hn::LoadU(d, factors[r] + n)), d, c[r] + n);
    }
    for (; n < columns; ++n) c[r][n] *= factors[r][n];
  }
}

}  // namespace
}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fuseline::kernels {

HWY_EXPORT(sum_products_impl);
HWY_EXPORT(dot_with_each_other_impl);
HWY_EXPORT(multiply_in_place_impl);

void sum_products(const ProductSums& sums) { HWY_DYNAMIC_DISPATCH(sum_products_impl)(sums); }

void dot_with_each_other(const MatrixView& fields, MutableRows dots) {
  HWY_DYNAMIC_DISPATCH(dot_with_each_other_impl)(fields, dots);
}

void multiply_in_place(MutableRows c, ConstRows factors, std::int64_t rows, std::int64_t columns) {
  HWY_DYNAMIC_DISPATCH(multiply_in_place_impl)(c, factors, rows, columns);
}

}  // namespace fuseline::kernels
#endif

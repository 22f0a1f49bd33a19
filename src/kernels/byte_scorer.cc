#include "kernels/byte_scorer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/byte_scorer.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "kernels/capabilities.h"

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Sums = hn::RebindToSigned<Floats>;
constexpr std::int64_t kLanes = hn::MaxLanes(Floats());
constexpr std::int64_t kTerms = 2 * kLanes;  // In a vector of 16-bit integers.
constexpr int kItemsAtOnce = 4;
// Beyond this, a panel that is partly empty is quicker than a sum across lanes for each query.
constexpr std::int64_t kMostLoneQueries = 4;

// What a block reads of its items. The last is repeated, to make whole groups and vectors.
struct ListedItems {
  ListedItems(const ItemBlock& block, const NarrowRows& index, const float* bias) {
    block.list(items.data());
    const std::int64_t padded = round_up(block.count, std::max<std::int64_t>(kLanes, kItemsAtOnce));
    std::fill(items.begin() + block.count, items.begin() + padded, items[block.count - 1]);
    const auto* all_scales = static_cast<const std::uint32_t*>(index.scales);
    for (std::int64_t i = 0; i < padded; ++i) std::memcpy(&scales[i], all_scales + items[i], 4);
    if (bias == nullptr) std::fill_n(biases.begin(), padded, 0.0F);
    for (std::int64_t i = 0; bias != nullptr && i < padded; ++i) biases[i] = bias[items[i]];
  }

  std::array<std::int64_t, ByteScorer::kMostItems> items;
  std::array<std::int32_t, ByteScorer::kMostItems> scales;  // RowScales.
  std::array<float, ByteScorer::kMostItems> biases;
};

HWY_INLINE hn::Vec<Floats> score_of(hn::Vec<Sums> dot, hn::Vec<Sums> row_scale,
                                    hn::Vec<Floats> bias, hn::Vec<Floats> query_scale,
                                    hn::Vec<Floats> query_sum) {
  const Floats d;
  const auto step = hn::BitCast(d, hn::And(row_scale, hn::Set(Sums(), -65536)));
  const auto offset = hn::BitCast(d, hn::ShiftLeft<16>(row_scale));
  return hn::MulAdd(hn::Mul(hn::ConvertTo(d, dot), step), query_scale,
                    hn::MulAdd(offset, query_sum, bias));
}

#if FL_HAS_LANES

using Terms = hn::Repartition<std::int16_t, Sums>;

HWY_INLINE hn::Vec<Terms> load_codes(const std::int8_t* codes) {
  return hn::PromoteTo(Terms(), hn::LoadU(hn::Rebind<std::int8_t, Terms>(), codes));
}

// Each lane sums the products of two neighbouring terms.
struct PairSums {
  HWY_INLINE PairSums() : first(hn::Zero(Sums())), second(first) {}

  HWY_INLINE void add(hn::Vec<Terms> a, hn::Vec<Terms> b) {
    first = hn::ReorderWidenMulAccumulate(Sums(), a, b, first, second);
  }
  HWY_INLINE hn::Vec<Sums> total() const { return hn::RearrangeToOddPlusEven(first, second); }

  hn::Vec<Sums> first;
  hn::Vec<Sums> second;
};

template <typename D>
HWY_INLINE void store_sum_of_blocks(D d, hn::Vec<D> blocks, std::int32_t* out) {
  if constexpr (hn::MaxLanes(D()) == kItemsAtOnce) {
    hn::StoreU(blocks, d, out);
  } else {
    const hn::Half<D> half;
    store_sum_of_blocks(half, hn::Add(hn::LowerHalf(half, blocks), hn::UpperHalf(half, blocks)),
                        out);
  }
}

// Stores the sum of each one's lanes.
HWY_INLINE void store_totals(const PairSums (&sums)[kItemsAtOnce], std::int32_t* out) {
  const Sums d;
  const hn::Repartition<std::int64_t, Sums> pairs;
  const auto fold = [](auto tag, auto a, auto b) HWY_ATTR {
    return hn::Add(hn::BitCast(Sums(), hn::InterleaveLower(tag, a, b)),
                   hn::BitCast(Sums(), hn::InterleaveUpper(tag, a, b)));
  };
  const auto front = hn::BitCast(pairs, fold(d, sums[0].total(), sums[1].total()));
  const auto back = hn::BitCast(pairs, fold(d, sums[2].total(), sums[3].total()));
  store_sum_of_blocks(d, fold(pairs, front, back), out);
}

HWY_INLINE void dot_lone_query(const std::int16_t* query, const NarrowRows& index,
                               const std::int64_t* items, std::int32_t* dots) {
  const std::int64_t width = index.width;
  const std::int8_t* rows[kItemsAtOnce];
  for (int i = 0; i < kItemsAtOnce; ++i)
    rows[i] = static_cast<const std::int8_t*>(index.codes) + items[i] * width;
  PairSums sums[kItemsAtOnce];
  for (std::int64_t term = 0; term < width; term += kTerms) {
    const auto terms = hn::LoadU(Terms(), query + term);
    const std::int64_t at = std::min(term, width - kTerms);
    for (int i = 0; i < kItemsAtOnce; ++i) sums[i].add(load_codes(rows[i] + at), terms);
  }
  store_totals(sums, dots);
}

void score_lone_queries(const RoundedQueries& queries, const NarrowRows& index,
                        const ListedItems& listed, std::int64_t count, float* scores) {
  const Floats d;
  std::array<std::int32_t, ByteScorer::kMostItems> dots{};
  std::array<float, ByteScorer::kMostItems> run;
  for (std::int64_t query = 0; query < queries.count; ++query) {
    const std::int16_t* codes = &queries.codes[query * round_up(index.width, kTerms)];
    for (std::int64_t i = 0; i < count; i += kItemsAtOnce)
      dot_lone_query(codes, index, &listed.items[i], &dots[i]);
    for (std::int64_t i = 0; i < count; i += kLanes) {
      hn::StoreU(score_of(hn::LoadU(Sums(), &dots[i]), hn::LoadU(Sums(), &listed.scales[i]),
                          hn::LoadU(d, &listed.biases[i]), hn::Set(d, queries.scales[query]),
                          hn::Set(d, queries.sums[query])),
                 d, &run[i]);
    }
    std::copy_n(run.begin(), count, scores + query * count);
  }
}

HWY_INLINE void widen_codes(const std::int8_t* codes, std::int64_t width, std::int16_t* out) {
  std::int64_t i = 0;
  for (; i + kTerms <= width; i += kTerms) hn::StoreU(load_codes(codes + i), Terms(), out + i);
  std::copy(codes + i, codes + width, out + i);
}

template <int kPanels>
HWY_INLINE void dot_panels(const std::int16_t* rows, const std::int16_t* panels, std::int64_t depth,
                           hn::Vec<Sums> (&dots)[kItemsAtOnce][kPanels]) {
  PairSums sums[kItemsAtOnce][kPanels];
  for (std::int64_t term = 0; term < depth; term += 2) {
    hn::Vec<Terms> queries[kPanels];
    for (int p = 0; p < kPanels; ++p)
      queries[p] = hn::LoadU(Terms(), panels + (p * depth + term) * kLanes);
    for (int i = 0; i < kItemsAtOnce; ++i) {
      std::int32_t two = 0;
      std::memcpy(&two, rows + i * depth + term, sizeof(two));
      const auto pair = hn::BitCast(Terms(), hn::Set(Sums(), two));
      for (int p = 0; p < kPanels; ++p) sums[i][p].add(pair, queries[p]);
    }
  }
  for (int i = 0; i < kItemsAtOnce; ++i) {
    for (int p = 0; p < kPanels; ++p) dots[i][p] = sums[i][p].total();
  }
}

#else

void widen_codes(const std::int8_t* codes, std::int64_t width, std::int16_t* out) {
  std::copy_n(codes, width, out);
}

template <int kPanels>
void dot_panels(const std::int16_t* rows, const std::int16_t* panels, std::int64_t depth,
                hn::Vec<Sums> (&dots)[kItemsAtOnce][kPanels]) {
  for (int i = 0; i < kItemsAtOnce; ++i) {
    const std::int16_t* row = rows + i * depth;
    for (int p = 0; p < kPanels; ++p)
      dots[i][p] = hn::Set(Sums(), std::inner_product(row, row + depth, panels + p * depth, 0));
  }
}

#endif

// Items [first, first + count) of the list, whose codes are `rows`, for the queries from `query`
// on.
template <int kPanels>
HWY_INLINE void score_tile(const RoundedQueries& queries, std::int64_t query,
                           const std::int16_t* rows, std::int64_t depth, const ListedItems& listed,
                           std::int64_t first, std::int64_t count, float* scores) {
  const Floats d;
  hn::Vec<Sums> dots[kItemsAtOnce][kPanels];
  dot_panels<kPanels>(rows, queries.codes.data() + query * depth, depth, dots);
  for (int i = 0; i < kItemsAtOnce; ++i) {
    if (i >= count) break;
    for (int p = 0; p < kPanels; ++p) {
      const std::int64_t at = query + p * kLanes;
      hn::StoreU(score_of(dots[i][p], hn::Set(Sums(), listed.scales[first + i]),
                          hn::Set(d, listed.biases[first + i]), hn::LoadU(d, &queries.scales[at]),
                          hn::LoadU(d, &queries.sums[at])),
                 d, scores + (first + i) * queries.count + at);
    }
  }
}

void score_panels(const RoundedQueries& queries, const NarrowRows& index, const ListedItems& listed,
                  std::int64_t count, float* scores) {
  const std::int64_t depth = round_up(index.width, 2);
  const auto* codes = static_cast<const std::int8_t*>(index.codes);
  std::vector<std::int16_t> rows(kItemsAtOnce * depth);
  for (std::int64_t first = 0; first < count; first += kItemsAtOnce) {
    for (int i = 0; i < kItemsAtOnce; ++i) {
      widen_codes(codes + listed.items[first + i] * index.width, index.width,
                  rows.data() + i * depth);
    }
    std::int64_t query = 0;
    for (; query + 2 * kLanes <= queries.count; query += 2 * kLanes)
      score_tile<2>(queries, query, rows.data(), depth, listed, first, count - first, scores);
    if (query < queries.count)
      score_tile<1>(queries, query, rows.data(), depth, listed, first, count - first, scores);
  }
}

std::int64_t place_of_term(const RoundedQueries& queries, std::int64_t query, std::int64_t term,
                           std::int64_t width) {
  if (queries.is_in_panels) {
    return (query / kLanes * round_up(width, 2) + term / 2 * 2) * kLanes + query % kLanes * 2 +
           term % 2;
  }
  const std::int64_t padded = round_up(width, kTerms);
  return query * padded + term + (term < padded - kTerms ? 0 : padded - width);
}

}  // namespace

void round_queries(const MatrixView& queries, RoundedQueries* rounded) {
  const std::int64_t width = queries.columns;
  rounded->is_in_panels = !FL_HAS_LANES || queries.rows > kMostLoneQueries || width < kTerms;
  rounded->count = round_up(queries.rows, rounded->is_in_panels ? kLanes : 1);
  rounded->codes.resize(rounded->count * round_up(width, kTerms));
  rounded->scales.resize(rounded->count, std::numeric_limits<float>::quiet_NaN());
  rounded->sums.resize(rounded->count);
  // No sum can overflow, even with codes of -128 alone.
  const auto levels = static_cast<double>(std::min<std::int64_t>(
      32767, std::numeric_limits<std::int32_t>::max() / (128 * std::max<std::int64_t>(width, 1))));
  for (std::int64_t query = 0; query < queries.rows; ++query) {
    const std::span<const float> row(queries.data + query * queries.row_stride, width);
    const double largest = largest_magnitude(row);
    if (!std::isfinite(largest)) continue;
    rounded->scales[query] = static_cast<float>(largest / levels);
    rounded->sums[query] = static_cast<float>(std::accumulate(row.begin(), row.end(), 0.0));
    for (std::int64_t term = 0; largest > 0 && term < width; ++term) {
      rounded->codes[place_of_term(*rounded, query, term, width)] =
          static_cast<std::int16_t>(std::lrint(row[term] / largest * levels));
    }
  }
}

void score_block(const RoundedQueries& queries, const NarrowRows& index, const float* bias,
                 const ItemBlock& block, float* scores) {
  const ListedItems listed(block, index, bias);
#if FL_HAS_LANES
  if (!queries.is_in_panels) return score_lone_queries(queries, index, listed, block.count, scores);
#endif
  score_panels(queries, index, listed, block.count, scores);
}

}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fuseline::kernels {

HWY_EXPORT(round_queries);
HWY_EXPORT(score_block);

ByteScorer::ByteScorer(const MatrixView& queries, const NarrowRows& items, const float* bias)
    : items_(items), bias_(bias) {
  HWY_DYNAMIC_DISPATCH(round_queries)(queries, &queries_);
}

void ByteScorer::score(const ItemBlock& block, float* scores) const {
  HWY_DYNAMIC_DISPATCH(score_block)(queries_, items_, bias_, block, scores);
}

}  // namespace fuseline::kernels
#endif

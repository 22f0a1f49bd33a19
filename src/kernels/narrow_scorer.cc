#include "kernels/narrow_scorer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/narrow_scorer.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include "kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;
using Integers = hn::RebindToSigned<Floats>;
constexpr std::int64_t kLanes = hn::MaxLanes(Floats());
constexpr int kItemsAtOnce = 4;
// Beyond this, a panel that is partly empty is quicker than a sum across lanes for each query.
constexpr std::int64_t kMostLoneQueries = 4;
constexpr std::int64_t kLineBytes = 64;
constexpr std::int64_t kBytesAhead = 1024;  // In each stream.

// These two are the sums of one vector's lanes, and say how their kind of index is multiplied.

struct HalfSums {
  using Code = Float16;
  using Term = float;
  using Terms = Floats;
  using Totals = Floats;
  static constexpr int kItemsInTile = 6;

  static HWY_INLINE hn::Vec<Terms> load(const Code* codes) {
    const hn::Rebind<hwy::float16_t, Terms> halves;
    return hn::PromoteTo(Terms(),
                         hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(codes)));
  }

  HWY_INLINE HalfSums() : sums(hn::Zero(Totals())) {}
  HWY_INLINE void add(hn::Vec<Terms> a, hn::Vec<Terms> b) { sums = hn::MulAdd(a, b, sums); }
  HWY_INLINE hn::Vec<Totals> totals() const { return sums; }

  hn::Vec<Totals> sums;
};

// A lane takes two neighbouring terms at a time, where vectors have lanes.
struct ByteSums {
  using Code = std::int8_t;
  using Term = std::conditional_t<FL_HAS_LANES, std::int16_t, std::int32_t>;
  using Terms = hn::Repartition<Term, Integers>;
  using Totals = Integers;
  static constexpr int kItemsInTile = 4;  // Its products need registers of their own.

  static HWY_INLINE hn::Vec<Terms> load(const Code* codes) {
    return hn::PromoteTo(Terms(), hn::LoadU(hn::Rebind<Code, Terms>(), codes));
  }

  HWY_INLINE ByteSums() : first(hn::Zero(Totals())), second(first) {}
  HWY_INLINE void add(hn::Vec<Terms> a, hn::Vec<Terms> b) {
#if FL_HAS_LANES
    first = hn::ReorderWidenMulAccumulate(Totals(), a, b, first, second);
#else
    first = hn::Add(first, hn::Mul(a, b));
#endif
  }
  HWY_INLINE hn::Vec<Totals> totals() const { return hn::RearrangeToOddPlusEven(first, second); }

  hn::Vec<Totals> first;
  hn::Vec<Totals> second;
};

template <typename Sums>
constexpr bool kIsBytes = std::is_same_v<Sums, ByteSums>;
template <typename Sums>
constexpr std::int64_t kTermsInVector = hn::MaxLanes(typename Sums::Terms());
template <typename Sums>
constexpr std::int64_t kTermsInLane = kTermsInVector<Sums> / kLanes;
template <typename Sums>
using TotalOf = hn::TFromD<typename Sums::Totals>;

// One call's work.
struct Scoring {
  const ArrangedQueries& queries;
  const NarrowRows& index;
  const float* bias;
  ItemBlock block;
  float* scores;
};

// kItems rows from `item` on, of which the last of the `left` is repeated if there are fewer. Those
// that follow are fetched.
template <typename Code, int kItems>
HWY_INLINE std::array<const Code*, kItems> rows_at(const void* codes, std::int64_t width,
                                                   std::int64_t item, std::int64_t left) {
  const Code* first = static_cast<const Code*>(codes) + item * width;
  const auto ahead = reinterpret_cast<std::uintptr_t>(first) + kBytesAhead;
  for (std::size_t byte = 0; byte < kItems * width * sizeof(Code); byte += kLineBytes)
    __builtin_prefetch(std::bit_cast<const char*>(ahead + byte));
  std::array<const Code*, kItems> rows;
  for (int i = 0; i < kItems; ++i) rows[i] = first + i * width;
  if (HWY_UNLIKELY(left < kItems)) {
    for (int i = 1; i < kItems; ++i) rows[i] = i < left ? rows[i] : rows[i - 1];
  }
  return rows;
}

// `row_scale` is a RowScale in each lane.
template <typename Sums, typename D, typename Dots, typename RowScales>
HWY_INLINE hn::Vec<D> score_of(D d, Dots dots, RowScales row_scale, hn::Vec<D> bias,
                               hn::Vec<D> query_scale, hn::Vec<D> query_sum) {
  if constexpr (kIsBytes<Sums>) {
    const auto step = hn::BitCast(d, hn::And(row_scale, hn::Set(hn::RebindToSigned<D>(), -65536)));
    const auto offset = hn::BitCast(d, hn::ShiftLeft<16>(row_scale));
    return hn::MulAdd(hn::Mul(hn::ConvertTo(d, dots), step), query_scale,
                      hn::MulAdd(offset, query_sum, bias));
  } else {
    return hn::MulAdd(dots, query_scale, bias);
  }
}

template <typename Sums>
HWY_INLINE const std::int32_t* row_scales_from(const NarrowRows& index, std::int64_t item) {
  static constexpr std::array<std::int32_t, kLanes> kNone{};
  return kIsBytes<Sums> ? static_cast<const std::int32_t*>(index.scales) + item : kNone.data();
}

#if FL_HAS_LANES

// Adds each block's halves, with the runs of `Run` from `a` and `b` in turn.
template <typename Run, typename D>
HWY_INLINE hn::Vec<D> fold_pair(D d, hn::Vec<D> a, hn::Vec<D> b) {
  const hn::Repartition<Run, D> runs;
  const auto first = hn::BitCast(runs, a);
  const auto second = hn::BitCast(runs, b);
  return hn::Add(hn::BitCast(d, hn::InterleaveLower(runs, first, second)),
                 hn::BitCast(d, hn::InterleaveUpper(runs, first, second)));
}

// The dot products of one query with a block. kWidth is 0 unless the width is known.
template <typename Sums, std::int64_t kWidth>
HWY_NOINLINE void dot_lone_query(const Scoring& scoring, const typename Sums::Term* query,
                                 TotalOf<Sums>* dots, std::int64_t dots_stride) {
  constexpr std::int64_t kTerms = kTermsInVector<Sums>;
  const typename Sums::Totals d;
  const ItemBlock block = scoring.block;
  const void* const codes = scoring.index.codes;
  const std::int64_t width = kWidth != 0 ? kWidth : scoring.index.width;
  for (std::int64_t at = 0, each = block.each(); at < each; at += kItemsAtOnce) {
    for (std::int64_t stream = 0; stream < block.streams; ++stream) {
      const auto rows = rows_at<typename Sums::Code, kItemsAtOnce>(
          codes, width, block.first + stream * block.gap + at, each - at);
      Sums sums[kItemsAtOnce];
      for (std::int64_t term = 0; term < width; term += kTerms) {
        const auto terms = hn::LoadU(typename Sums::Terms(), query + term);
        for (int i = 0; i < kItemsAtOnce; ++i)
          sums[i].add(Sums::load(rows[i] + std::min(term, width - kTerms)), terms);
      }
      const auto front = fold_pair<std::uint32_t>(d, sums[0].totals(), sums[1].totals());
      const auto back = fold_pair<std::uint32_t>(d, sums[2].totals(), sums[3].totals());
      store_sum_of_blocks(d, fold_pair<std::uint64_t>(d, front, back),
                          dots + stream * dots_stride + at);
    }
  }
}

// Scores as many of `count` adjacent items as fill vectors of D, from `done` on. Returns how many
// are then done.
template <typename Sums, typename D>
HWY_INLINE std::int64_t finish_lone_query(D d, const Scoring& scoring, std::int64_t query,
                                          const TotalOf<Sums>* dots, std::int64_t item,
                                          std::int64_t done, std::int64_t count, float* scores) {
  const auto scale = hn::Set(d, scoring.queries.scales[query]);
  const auto sum = hn::Set(d, scoring.queries.sums[query]);
  const NarrowRows index = scoring.index;
  const float* const biases = scoring.bias;
  for (; done + hn::MaxLanes(d) <= count; done += hn::MaxLanes(d)) {
    const auto bias = biases != nullptr ? hn::LoadU(d, biases + item + done) : hn::Zero(d);
    const auto row_scales =
        hn::LoadU(hn::RebindToSigned<D>(), row_scales_from<Sums>(index, item + done));
    const auto some = hn::LoadU(hn::Rebind<TotalOf<Sums>, D>(), dots + done);
    hn::StoreU(score_of<Sums>(d, some, row_scales, bias, scale, sum), d, scores + done);
  }
  return done;
}

template <typename Sums>
void score_lone_queries(const Scoring& scoring) {
  const ItemBlock& block = scoring.block;
  const std::int64_t width = scoring.index.width;
  const std::int64_t each = block.each();
  const std::int64_t stride = round_up(each, kItemsAtOnce);
  const auto dot = width == 32    ? dot_lone_query<Sums, 32>
                   : width == 64  ? dot_lone_query<Sums, 64>
                   : width == 128 ? dot_lone_query<Sums, 128>
                                  : dot_lone_query<Sums, 0>;
  for (std::int64_t stream = 0; kIsBytes<Sums> && stream < block.streams; ++stream) {
    const std::int32_t* scales =
        row_scales_from<Sums>(scoring.index, block.first + stream * block.gap);
    for (std::int64_t at = 0; at < each; at += kLineBytes / 4) __builtin_prefetch(scales + at);
  }
  std::array<TotalOf<Sums>, NarrowScorer::kMostItems> dots;
  for (std::int64_t query = 0; query < scoring.queries.count; ++query) {
    const auto* terms = scoring.queries.terms.data<typename Sums::Term>().data();
    dot(scoring, terms + query * round_up(width, kTermsInVector<Sums>), dots.data(), stride);
    for (std::int64_t stream = 0; stream < block.streams; ++stream) {
      const std::int64_t item = block.first + stream * block.gap;
      const TotalOf<Sums>* own = &dots[stream * stride];
      float* const scores = scoring.scores + query * block.count + stream * each;
      const std::int64_t done =
          finish_lone_query<Sums>(Floats(), scoring, query, own, item, 0, each, scores);
      finish_lone_query<Sums>(hn::CappedTag<float, 1>(), scoring, query, own, item, done, each,
                              scores);
    }
  }
}

#endif

// The dot products of a tile's rows with kPanels of queries. Inlined, gcc spills its sums.
template <typename Sums, int kPanels>
HWY_NOINLINE void dot_panels(const typename Sums::Term* HWY_RESTRICT rows,
                             const typename Sums::Term* HWY_RESTRICT panels, std::int64_t depth,
                             TotalOf<Sums>* HWY_RESTRICT dots) {
  const typename Sums::Terms terms;
  Sums sums[Sums::kItemsInTile][kPanels];
  HWY_UNROLL(4)
  for (std::int64_t term = 0; term < depth; term += kTermsInLane<Sums>) {
    hn::Vec<typename Sums::Terms> columns[kPanels];
    for (int p = 0; p < kPanels; ++p)
      columns[p] = hn::LoadU(terms, panels + (p * depth + term) * kLanes);
    for (int i = 0; i < Sums::kItemsInTile; ++i) {
      TotalOf<Sums> lane = 0;
      std::memcpy(&lane, rows + i * depth + term, sizeof(lane));
      const auto row = hn::BitCast(terms, hn::Set(typename Sums::Totals(), lane));
      for (int p = 0; p < kPanels; ++p) sums[i][p].add(row, columns[p]);
    }
  }
  for (int i = 0; i < Sums::kItemsInTile; ++i) {
    for (int p = 0; p < kPanels; ++p)
      hn::StoreU(sums[i][p].totals(), typename Sums::Totals(), dots + (i * kPanels + p) * kLanes);
  }
}

// Up to `count` items from `item` on, whose terms are `rows`, for the queries from `query` on.
template <typename Sums, int kPanels>
HWY_INLINE void score_tile(const Scoring& scoring, std::int64_t query,
                           const typename Sums::Term* rows, std::int64_t depth, std::int64_t item,
                           std::int64_t count, float* scores) {
  const Floats d;
  const ArrangedQueries& queries = scoring.queries;
  const auto* panels = reinterpret_cast<const typename Sums::Term*>(queries.terms.bytes());
  HWY_ALIGN TotalOf<Sums> dots[Sums::kItemsInTile * kPanels * kLanes];
  dot_panels<Sums, kPanels>(rows, panels + query * depth, depth, dots);
  for (std::int64_t i = 0; i < std::min<std::int64_t>(count, Sums::kItemsInTile); ++i) {
    std::int32_t row_scale = 0;
    std::memcpy(&row_scale, row_scales_from<Sums>(scoring.index, item + i), sizeof(row_scale));
    const auto bias = hn::Set(d, scoring.bias != nullptr ? scoring.bias[item + i] : 0);
    for (int p = 0; p < kPanels; ++p) {
      const std::int64_t at = query + p * kLanes;
      const auto some = hn::Load(typename Sums::Totals(), dots + (i * kPanels + p) * kLanes);
      hn::StoreU(score_of<Sums>(d, some, hn::Set(Integers(), row_scale), bias,
                                hn::LoadU(d, &queries.scales[at]), hn::LoadU(d, &queries.sums[at])),
                 d, scores + i * queries.count + at);
    }
  }
}

template <typename Sums>
HWY_INLINE void widen_codes(const typename Sums::Code* codes, std::int64_t width,
                            typename Sums::Term* out) {
  constexpr std::int64_t kTerms = kTermsInVector<Sums>;
  if (width < kTerms) {
    std::transform(codes, codes + width, out,
                   [](auto code) { return static_cast<typename Sums::Term>(code); });
    return;
  }
  const typename Sums::Terms terms;
  const std::int64_t last = width - kTerms;
  HWY_UNROLL(4)
  for (std::int64_t at = 0; at < last; at += kTerms)
    hn::StoreU(Sums::load(codes + at), terms, out + at);
  hn::StoreU(Sums::load(codes + last), terms, out + last);
}

template <typename Sums>
void score_panels(const Scoring& scoring) {
  const ItemBlock& block = scoring.block;
  const std::int64_t queries = scoring.queries.count;
  const std::int64_t width = scoring.index.width;
  const std::int64_t depth = round_up(width, kTermsInLane<Sums>);
  Tensor room = Tensor::zeros(kDTypeOf<typename Sums::Term>, {Sums::kItemsInTile, depth});
  const std::span terms = room.mutable_data<typename Sums::Term>();
  for (std::int64_t at = 0, each = block.each(); at < each; at += Sums::kItemsInTile) {
    for (std::int64_t stream = 0; stream < block.streams; ++stream) {
      const std::int64_t item = block.first + stream * block.gap + at;
      const auto rows = rows_at<typename Sums::Code, Sums::kItemsInTile>(scoring.index.codes, width,
                                                                         item, each - at);
      __builtin_prefetch(row_scales_from<Sums>(scoring.index, item));
      for (int i = 0; i < Sums::kItemsInTile; ++i)
        widen_codes<Sums>(rows[i], width, terms.data() + i * depth);
      float* const scores = scoring.scores + (stream * each + at) * queries;
      std::int64_t query = 0;
      for (; query + 2 * kLanes <= queries; query += 2 * kLanes)
        score_tile<Sums, 2>(scoring, query, terms.data(), depth, item, each - at, scores);
      if (query < queries)
        score_tile<Sums, 1>(scoring, query, terms.data(), depth, item, each - at, scores);
    }
  }
}

template <typename Sums>
std::int64_t place_of_term(bool is_in_panels, std::int64_t query, std::int64_t term,
                           std::int64_t width) {
  constexpr std::int64_t kEach = kTermsInLane<Sums>;
  if (is_in_panels) {
    return (query / kLanes * round_up(width, kEach) + term / kEach * kEach) * kLanes +
           query % kLanes * kEach + term % kEach;
  }
  const std::int64_t padded = round_up(width, kTermsInVector<Sums>);
  return query * padded + term + (term < padded - kTermsInVector<Sums> ? 0 : padded - width);
}

template <typename Sums>
void arrange(const MatrixView& queries, ArrangedQueries& arranged) {
  using Term = typename Sums::Term;
  const std::int64_t width = queries.columns;
  arranged.is_in_panels =
      !FL_HAS_LANES || queries.rows > kMostLoneQueries || width < kTermsInVector<Sums>;
  arranged.count = round_up(queries.rows, arranged.is_in_panels ? kLanes : 1);
  arranged.terms =
      Tensor::zeros(kDTypeOf<Term>, {arranged.count, round_up(width, kTermsInVector<Sums>)});
  arranged.scales.resize(arranged.count, std::numeric_limits<float>::quiet_NaN());
  arranged.sums.resize(arranged.count);
  const std::span<Term> terms = arranged.terms.mutable_data<Term>();
  // No sum can overflow, even with codes of -128 alone.
  const auto levels = static_cast<double>(std::min<std::int64_t>(
      32767, std::numeric_limits<std::int32_t>::max() / (128 * std::max<std::int64_t>(width, 1))));
  for (std::int64_t query = 0; query < queries.rows; ++query) {
    const std::span<const float> row(queries.data + query * queries.row_stride, width);
    const double largest = kIsBytes<Sums> ? largest_magnitude(row) : levels;
    if (!std::isfinite(largest)) continue;
    arranged.scales[query] = static_cast<float>(largest / levels);
    arranged.sums[query] = static_cast<float>(std::accumulate(row.begin(), row.end(), 0.0));
    for (std::int64_t term = 0; largest > 0 && term < width; ++term) {
      terms[place_of_term<Sums>(arranged.is_in_panels, query, term, width)] =
          static_cast<Term>(kIsBytes<Sums> ? std::rint(row[term] / largest * levels) : row[term]);
    }
  }
}

template <typename Sums>
void score(const Scoring& scoring) {
#if FL_HAS_LANES
  if (!scoring.queries.is_in_panels) return score_lone_queries<Sums>(scoring);
#endif
  score_panels<Sums>(scoring);
}

}  // namespace

void arrange_queries(const MatrixView& queries, DType index, ArrangedQueries* arranged) {
  index == DType::kInt8 ? arrange<ByteSums>(queries, *arranged)
                        : arrange<HalfSums>(queries, *arranged);
}

void score_block(const ArrangedQueries& queries, const NarrowRows& index, const float* bias,
                 const ItemBlock& block, float* scores) {
  const Scoring scoring{queries, index, bias, block, scores};
  index.dtype == DType::kInt8 ? score<ByteSums>(scoring) : score<HalfSums>(scoring);
}

}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fuseline::kernels {

HWY_EXPORT(arrange_queries);
HWY_EXPORT(score_block);

NarrowScorer::NarrowScorer(const MatrixView& queries, const NarrowRows& items, const float* bias)
    : items_(items), bias_(bias) {
  HWY_DYNAMIC_DISPATCH(arrange_queries)(queries, items.dtype, &queries_);
}

void NarrowScorer::score(const ItemBlock& block, float* scores) const {
  HWY_DYNAMIC_DISPATCH(score_block)(queries_, items_, bias_, block, scores);
}

}  // namespace fuseline::kernels
#endif

#include "kernels/attention_block.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention_block.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include "kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {
namespace {

using Full = hn::ScalableTag<float>;
constexpr std::int64_t kFullLanes = hn::MaxLanes(Full());

constexpr float kLowest = -std::numeric_limits<float>::infinity();
// A score this far below the highest has a weight of exactly 0.
constexpr float kUnderflow = -88;
// Enough independent sums for two multiply-add units with a latency of four.
constexpr int kSums = 8;
// So many keys' weights and values stay in the L1 cache while all their columns are summed.
constexpr std::int64_t kKeysInCache = 64;

// Rows and lanes change places in squares, one for each 128 bits of a vector.
constexpr int kSquare = 4;

#if FL_HAS_LANES
// Four columns of every fourth row.
template <class D>
HWY_INLINE hn::Vec<D> load_square_rows(D d, const float* const* rows, std::int64_t column) {
  if constexpr (hn::MaxLanes(D()) == kSquare) {
    return hn::LoadU(d, *rows + column);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_square_rows(half, rows + hn::MaxLanes(half), column),
                       load_square_rows(half, rows, column));
  }
}

template <class D>
HWY_INLINE void store_square_rows(hn::Vec<D> v, D d, float* const* rows, std::int64_t column) {
  if constexpr (hn::MaxLanes(D()) == kSquare) {
    hn::StoreU(v, d, *rows + column);
  } else {
    const hn::Half<D> half;
    store_square_rows(hn::LowerHalf(half, v), half, rows, column);
    store_square_rows(hn::UpperHalf(half, v), half, rows + hn::MaxLanes(half), column);
  }
}

template <class D>
HWY_INLINE void transpose_squares(D d, hn::Vec<D> (&v)[kSquare]) {
  const auto even_front = hn::InterleaveLower(d, v[0], v[2]);
  const auto even_back = hn::InterleaveUpper(d, v[0], v[2]);
  const auto odd_front = hn::InterleaveLower(d, v[1], v[3]);
  const auto odd_back = hn::InterleaveUpper(d, v[1], v[3]);
  v[0] = hn::InterleaveLower(d, even_front, odd_front);
  v[1] = hn::InterleaveUpper(d, even_front, odd_front);
  v[2] = hn::InterleaveLower(d, even_back, odd_back);
  v[3] = hn::InterleaveUpper(d, even_back, odd_back);
}
#endif

// e^x for x <= 0 or NaN, as 2^n 2^r with a minimax fit. The vectors go through each stage together:
// one at a time, the chain of dependent steps leaves half of the units idle.
template <class D, int kCount>
HWY_INLINE void exp_together(D d, hn::Vec<D> (&x)[kCount]) {
  const hn::RebindToSigned<D> bits;
  const auto log2e = hn::Set(d, std::numbers::log2e_v<float>);
  const auto rounder = hn::Set(d, kExponentRounder);
  hn::Vec<D> powers[kCount];
  hn::Vec<D> rests[kCount];
  for (auto& one : x) one = at_least(one, hn::Set(d, kUnderflow));
  for (int i = 0; i < kCount; ++i) powers[i] = hn::MulAdd(x[i], log2e, rounder);
  for (int i = 0; i < kCount; ++i) rests[i] = hn::MulAdd(x[i], log2e, hn::Sub(rounder, powers[i]));
  for (auto& one : x) one = hn::Set(d, 1.326463830e-3F);
  for (const float term :
       {9.671582438e-3F, 5.550734588e-2F, 2.402224102e-1F, 6.931469768e-1F, 1.0F}) {
    for (int i = 0; i < kCount; ++i) x[i] = hn::MulAdd(x[i], rests[i], hn::Set(d, term));
  }
  for (int i = 0; i < kCount; ++i) {
    x[i] = hn::Mul(x[i], hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(bits, powers[i]))));
  }
}

// kVectors vectors of queries. Everything in the scratch has a row of their lanes for each column
// or key.
template <class D, int kVectors>
class Block {
 public:
  HWY_INLINE Block(const QueryBlock& block, const KeyPlan& plan)
      : block_(block),
        plan_(plan),
        queries_(block.scratch),
        sums_(queries_ + block.depth * kRow),
        scores_(sums_ + block.width * kRow) {}

  HWY_INLINE bool run() {
    if constexpr (kRow == 1) {
      score_one_query();
    } else {
      spread_queries();
      score();
    }
    apply(plan_.before);
    if (kRow == 1 || !plan_.before.empty()) find_tops();
    exponentiate();
    if (!plan_.after.empty()) {
      normalize();
      apply(plan_.after);
    }
    if (plan_.skips_keys && !may_skip()) return false;
    if constexpr (kRow == 1) {
      sum_for_one_query();
    } else {
      sum_values();
    }
    return true;
  }

 private:
  using V = hn::Vec<D>;
  static constexpr std::int64_t kLanes = hn::MaxLanes(D());
  static constexpr std::int64_t kRow = kLanes * kVectors;
  static constexpr int kTile = kSums / kVectors;
  static_assert(KeyPlan::kPadding % kTile == 0);
  using ResultRows = std::array<float*, kRow>;

  static HWY_INLINE V load(const float* rows, std::int64_t row, int vector) {
    return hn::LoadU(D(), rows + row * kRow + vector * kLanes);
  }
  static HWY_INLINE void store(V v, float* rows, std::int64_t row, int vector) {
    hn::StoreU(v, D(), rows + row * kRow + vector * kLanes);
  }

  // The lanes past the last query repeat it, and so get its result too.
  template <typename T>
  HWY_INLINE std::array<T*, kRow> row_for_each_lane(Rows<T> rows) const {
    std::array<T*, kRow> starts;
    for (std::int64_t lane = 0; lane < kRow; ++lane)
      starts[lane] = rows[std::min(lane, block_.count - 1)];
    return starts;
  }

  HWY_INLINE void spread_queries() const {
    const std::array rows = row_for_each_lane(block_.query);
    const std::int64_t depth = block_.depth;
    const float scale = block_.scale;
    float* const queries = queries_;
    std::int64_t c = 0;
#if FL_HAS_LANES
    for (; c + kSquare <= depth; c += kSquare) {
      for (int v = 0; v < kVectors; ++v) {
        V square[kSquare];
        for (int i = 0; i < kSquare; ++i)
          square[i] = load_square_rows(D(), &rows[v * kLanes + i], c);
        transpose_squares(D(), square);
        for (int i = 0; i < kSquare; ++i)
          store(hn::Mul(square[i], hn::Set(D(), scale)), queries, c + i, v);
      }
    }
#endif
    for (; c < depth; ++c) {
      for (std::int64_t lane = 0; lane < kRow; ++lane)
        queries[c * kRow + lane] = rows[lane][c] * scale;
    }
  }

  // Finds the tops too, for scores that no step will change.
  HWY_INLINE void score() {
    const D d;
    const std::int64_t depth = block_.depth;
    V tops[kVectors];
    for (V& top : tops) top = hn::Set(d, kLowest);
    const ConstRows key = block_.key;
    const std::int64_t* list = plan_.keys.data();
    const float* queries = queries_;
    float* scores = scores_;
    for (std::int64_t left = plan_.count; left > 0; left -= kTile) {
      const float* keys[kTile];
      V dots[kTile][kVectors];
      for (int i = 0; i < kTile; ++i) {
        keys[i] = key[list[i]];
        for (V& dot : dots[i]) dot = hn::Zero(d);
      }
      for (std::int64_t c = 0; c < depth; ++c) {
        for (int i = 0; i < kTile; ++i) {
          const V element = hn::Set(d, keys[i][c]);
          for (int v = 0; v < kVectors; ++v) {
            dots[i][v] = hn::MulAdd(load(queries, c, v), element, dots[i][v]);
          }
        }
      }
      for (int i = 0; i < kTile; ++i) {
        for (int v = 0; v < kVectors; ++v) {
          store(dots[i][v], scores, i, v);
          tops[v] = hn::Max(tops[v], dots[i][v]);
        }
      }
      list += kTile;
      scores += kTile * kRow;
    }
    for (int v = 0; v < kVectors; ++v) store(tops[v], tops_.data(), 0, v);
  }

  // A lone query has its columns in the lanes instead.
  HWY_INLINE void score_one_query() const {
    const Full d;
    const float* query = block_.query.data;
    const std::int64_t rest = block_.depth % kFullLanes;
    const std::int64_t whole = block_.depth - rest;
    for (std::int64_t slot = 0; slot < plan_.count; ++slot) {
      const float* key = block_.key[plan_.keys[slot]];
      auto dot = hn::Zero(d);
      if (rest > 0)
        dot = hn::Mul(load_first(d, query + whole, rest), load_first(d, key + whole, rest));
      for (std::int64_t c = 0; c < whole; c += kFullLanes) {
        dot = hn::MulAdd(hn::LoadU(d, query + c), hn::LoadU(d, key + c), dot);
      }
      scores_[slot] = hn::GetLane(hn::SumOfLanes(d, dot)) * block_.scale;
    }
  }

  HWY_INLINE void apply(const std::vector<ScoreEdit>& edits) const {
    const D d;
    for (const ScoreEdit& edit : edits) {
      for (int v = 0; v < kVectors; ++v) {
        const V term = load(edit.terms, 0, v);
        V x = load(scores_, edit.slot, v);
        switch (edit.kind) {
          case ScoreStep::Kind::kAdd: x = hn::Add(x, term); break;
          case ScoreStep::Kind::kMultiply: x = hn::Mul(x, term); break;
          case ScoreStep::Kind::kSelect:
            x = hn::IfThenElse(hn::Eq(term, hn::Zero(d)), hn::Set(d, edit.fill), x);
        }
        store(x, scores_, edit.slot, v);
      }
    }
  }

  // A NaN may be lost here, but reaches every weight through their total.
  HWY_INLINE void find_tops() {
    V tops[kVectors];
    for (V& top : tops) top = hn::Set(D(), kLowest);
    for (std::int64_t slot = 0; slot < plan_.count; ++slot) {
      for (int v = 0; v < kVectors; ++v) tops[v] = hn::Max(tops[v], load(scores_, slot, v));
    }
    for (int v = 0; v < kVectors; ++v) store(tops[v], tops_.data(), 0, v);
  }

  template <int kKeys>
  HWY_INLINE void exponentiate_keys(float* scores, V (&totals)[kVectors]) const {
    V weights[kKeys * kVectors];
    for (int i = 0; i < kKeys * kVectors; ++i) {
      weights[i] = hn::Sub(load(scores, 0, i), load(tops_.data(), 0, i % kVectors));
    }
    exp_together(D(), weights);
    for (int i = 0; i < kKeys * kVectors; ++i) {
      store(weights[i], scores, 0, i);
      totals[i % kVectors] = hn::Add(totals[i % kVectors], weights[i]);
    }
  }

  HWY_INLINE void exponentiate() {
    constexpr int kKeys = kTile / 2;
    const D d;
    V totals[kVectors];
    for (V& total : totals) total = hn::Zero(d);
    float* scores = scores_;
    std::int64_t left = plan_.count;
    for (; left >= kKeys; left -= kKeys, scores += kKeys * kRow)
      exponentiate_keys<kKeys>(scores, totals);
    for (; left > 0; --left, scores += kRow) exponentiate_keys<1>(scores, totals);
    for (int v = 0; v < kVectors; ++v) {
      store(hn::Div(hn::Set(d, 1.0F), totals[v]), factors_.data(), 0, v);
    }
  }

  // Otherwise the sums are scaled, which is less work.
  HWY_INLINE void normalize() {
    for (int v = 0; v < kVectors; ++v) {
      const V factor = load(factors_.data(), 0, v);
      for (std::int64_t slot = 0; slot < plan_.count; ++slot) {
        store(hn::Mul(load(scores_, slot, v), factor), scores_, slot, v);
      }
    }
    factors_.fill(1);
  }

  // Each query must give the skipped keys no weight: by the softmax, or since it reads none at all.
  HWY_INLINE bool may_skip() const {
    for (std::int64_t lane = 0; lane < block_.count; ++lane) {
      if (plan_.ceiling - tops_[lane] < kUnderflow) continue;
      if (!plan_.clears_skipped) return false;
      for (std::int64_t slot = 0; slot < plan_.count; ++slot) {
        if (scores_[slot * kRow + lane] != 0) return false;
      }
    }
    return true;
  }

  // Goes on with the sums of kColumns columns, over the keys in slots [begin, end).
  template <int kColumns>
  HWY_INLINE void sum_columns(std::int64_t column, std::int64_t begin, std::int64_t end,
                              const ResultRows& results) const {
    const D d;
    V sums[kColumns][kVectors];
    for (int c = 0; c < kColumns; ++c) {
      for (int v = 0; v < kVectors; ++v) {
        sums[c][v] = begin == 0 ? hn::Zero(d) : load(sums_, column + c, v);
      }
    }
    for (std::int64_t slot = begin; slot < end; ++slot) {
      const float* value = block_.value[plan_.keys[slot]] + column;
      for (int c = 0; c < kColumns; ++c) {
        const V element = hn::Set(d, value[c]);
        for (int v = 0; v < kVectors; ++v) {
          sums[c][v] = hn::MulAdd(load(scores_, slot, v), element, sums[c][v]);
        }
      }
    }
    for (int v = 0; v < kVectors; ++v) {
      if (end == plan_.count) {
        const V factor = load(factors_.data(), 0, v);
        V columns[kColumns];
        for (int c = 0; c < kColumns; ++c) columns[c] = hn::Mul(sums[c][v], factor);
        write_columns(columns, &results[v * kLanes], column);
      } else {
        for (int c = 0; c < kColumns; ++c) store(sums[c][v], sums_, column + c, v);
      }
    }
  }

  template <int kColumns>
  static HWY_INLINE void write_columns(const V (&columns)[kColumns], float* const* rows,
                                       std::int64_t first) {
    int c = 0;
#if FL_HAS_LANES
    for (; c + kSquare <= kColumns; c += kSquare) {
      V square[kSquare];
      for (int i = 0; i < kSquare; ++i) square[i] = columns[c + i];
      transpose_squares(D(), square);
      for (int i = 0; i < kSquare; ++i) store_square_rows(square[i], D(), rows + i, first + c);
    }
#endif
    for (; c < kColumns; ++c) {
      std::array<float, kLanes> lanes;
      hn::StoreU(columns[c], D(), lanes.data());
      for (std::int64_t lane = 0; lane < kLanes; ++lane) rows[lane][first + c] = lanes[lane];
    }
  }

  HWY_INLINE void sum_values() const {
    const ResultRows results = row_for_each_lane(block_.result);
    const std::int64_t width = block_.width;
    for (std::int64_t begin = 0; begin < plan_.count; begin += kKeysInCache) {
      const std::int64_t end = std::min(begin + kKeysInCache, plan_.count);
      std::int64_t c = 0;
      for (; c + kTile <= width; c += kTile) sum_columns<kTile>(c, begin, end, results);
      if (c + kTile / 2 <= width) {
        sum_columns<kTile / 2>(c, begin, end, results);
        c += kTile / 2;
      }
      for (; c < width; ++c) sum_columns<1>(c, begin, end, results);
    }
  }

  // The compiler vectorises this for each target.
  HWY_INLINE void sum_for_one_query() const {
    const std::int64_t width = block_.width;
    float* HWY_RESTRICT sums = block_.result.data;
    std::fill_n(sums, width, 0.0F);
    for (std::int64_t slot = 0; slot < plan_.count; ++slot) {
      const float* HWY_RESTRICT value = block_.value[plan_.keys[slot]];
      const float weight = scores_[slot] * factors_[0];
      for (std::int64_t c = 0; c < width; ++c) sums[c] += weight * value[c];
    }
  }

  const QueryBlock& block_;
  const KeyPlan& plan_;
  float* const queries_;
  float* const sums_;
  float* const scores_;  // And then the weights.
  std::array<float, kRow> tops_{};
  std::array<float, kRow> factors_{};  // What the weights are yet to be multiplied by.
};

std::int64_t lanes_for_queries_impl(std::int64_t count) {
  if (count == 1) return 1;
  return count <= kFullLanes ? kFullLanes : 2 * kFullLanes;
}

bool attend_block_impl(const QueryBlock& block, const KeyPlan& plan) {
  const std::int64_t lanes = lanes_for_queries_impl(block.count);
  if (lanes == 1) return Block<hn::CappedTag<float, 1>, 1>(block, plan).run();
  if (lanes == kFullLanes) return Block<Full, 1>(block, plan).run();
  return Block<Full, 2>(block, plan).run();
}

}  // namespace
}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fuseline::kernels {

HWY_EXPORT(lanes_for_queries_impl);
HWY_EXPORT(attend_block_impl);

std::int64_t lanes_for_queries(std::int64_t count) {
  return HWY_DYNAMIC_DISPATCH(lanes_for_queries_impl)(count);
}

bool attend_block(const QueryBlock& block, const KeyPlan& plan) {
  if (plan.count > 0) return HWY_DYNAMIC_DISPATCH(attend_block_impl)(block, plan);
  for (std::int64_t i = 0; i < block.count; ++i) std::fill_n(block.result[i], block.width, 0.0F);
  return true;
}

}  // namespace fuseline::kernels
#endif

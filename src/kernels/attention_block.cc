#include "kernels/attention_block.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <utility>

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

// A score this far below the highest has a weight of exactly 0.
constexpr float kUnderflow = -88;
// Enough independent sums for two multiply-add units with a latency of four.
constexpr int kSums = 8;
// So many keys' weights and values stay in the L1 cache while all their columns are summed.
constexpr std::int64_t kKeysInCache = 64;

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
      score();
    }
    apply(plan_.before);
    find_tops();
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

  static HWY_INLINE V load(const float* rows, std::int64_t row, int vector) {
    return hn::LoadU(D(), rows + row * kRow + vector * kLanes);
  }
  static HWY_INLINE void store(V v, float* rows, std::int64_t row, int vector) {
    hn::StoreU(v, D(), rows + row * kRow + vector * kLanes);
  }

  HWY_INLINE void score() const {
    const D d;
    const std::int64_t depth = block_.depth;
    if (block_.count < kRow) std::fill_n(queries_, depth * kRow, 0.0F);
    copy_matrix({block_.query.data, depth, block_.count, 1, block_.query.stride}, {queries_, kRow});

    const V scale = hn::Set(d, block_.scale);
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
        for (int v = 0; v < kVectors; ++v) store(hn::Mul(dots[i][v], scale), scores, i, v);
      }
      list += kTile;
      scores += kTile * kRow;
    }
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
    for (V& top : tops) top = hn::Set(D(), -std::numeric_limits<float>::infinity());
    for (std::int64_t slot = 0; slot < plan_.count; ++slot) {
      for (int v = 0; v < kVectors; ++v) tops[v] = hn::Max(tops[v], load(scores_, slot, v));
    }
    for (int v = 0; v < kVectors; ++v) store(tops[v], tops_.data(), 0, v);
  }

  HWY_INLINE void exponentiate() {
    const D d;
    const V lowest = hn::Set(d, kUnderflow);
    const std::int64_t count = plan_.count;
    float* const scores = scores_;
    V totals[kVectors];
    for (V& total : totals) total = hn::Zero(d);
    for (std::int64_t slot = 0; slot < count; ++slot) {
      for (int v = 0; v < kVectors; ++v) {
        const V shifted = hn::Sub(load(scores, slot, v), load(tops_.data(), 0, v));
        const V weight = exp_in_range(d, at_least(shifted, lowest));
        store(weight, scores, slot, v);
        totals[v] = hn::Add(totals[v], weight);
      }
    }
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
  HWY_INLINE void sum_columns(std::int64_t column, std::int64_t begin, std::int64_t end) const {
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
    float* const to = sums_;
    const bool is_last = end == plan_.count;
    for (int v = 0; v < kVectors; ++v) {
      const V factor = is_last ? load(factors_.data(), 0, v) : hn::Set(d, 1.0F);
      for (int c = 0; c < kColumns; ++c) store(hn::Mul(sums[c][v], factor), to, column + c, v);
    }
  }

  HWY_INLINE void sum_values() const {
    const std::int64_t width = block_.width;
    for (std::int64_t begin = 0; begin < plan_.count; begin += kKeysInCache) {
      const std::int64_t end = std::min(begin + kKeysInCache, plan_.count);
      std::int64_t c = 0;
      for (; c + kTile <= width; c += kTile) sum_columns<kTile>(c, begin, end);
      if (c + kTile / 2 <= width) {
        sum_columns<kTile / 2>(c, begin, end);
        c += kTile / 2;
      }
      for (; c < width; ++c) sum_columns<1>(c, begin, end);
    }
    copy_matrix({sums_, block_.count, width, 1, kRow}, block_.result);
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

// Magnitudes are in the order of their bits, with NaN last. The compiler vectorises this too.
float largest_magnitude_impl(ConstRows rows, std::int64_t count, std::int64_t width) {
  if (rows.stride == width) width *= std::exchange(count, 1);
  std::int32_t largest = 0;
  for (std::int64_t r = 0; r < count; ++r) {
    for (std::int64_t c = 0; c < width; ++c) {
      const std::int32_t bits = std::bit_cast<std::int32_t>(rows[r][c]) & 0x7FFFFFFF;
      largest = bits > largest ? bits : largest;
    }
  }
  return std::bit_cast<float>(largest);
}

}  // namespace
}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fuseline::kernels {

HWY_EXPORT(lanes_for_queries_impl);
HWY_EXPORT(attend_block_impl);
HWY_EXPORT(largest_magnitude_impl);

std::int64_t lanes_for_queries(std::int64_t count) {
  return HWY_DYNAMIC_DISPATCH(lanes_for_queries_impl)(count);
}

bool attend_block(const QueryBlock& block, const KeyPlan& plan) {
  if (plan.count > 0) return HWY_DYNAMIC_DISPATCH(attend_block_impl)(block, plan);
  for (std::int64_t i = 0; i < block.count; ++i) std::fill_n(block.result[i], block.width, 0.0F);
  return true;
}

float largest_magnitude(ConstRows rows, std::int64_t count, std::int64_t width) {
  return HWY_DYNAMIC_DISPATCH(largest_magnitude_impl)(rows, count, width);
}

}  // namespace fuseline::kernels
#endif

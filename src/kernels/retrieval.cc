#include "kernels/retrieval.h"

#include <algorithm>
#include <vector>

#include "kernels/item_block.h"
#include "kernels/matmul.h"
#include "kernels/matmul_tiles.h"
#include "kernels/narrow_scorer.h"
#include "kernels/ranking.h"
#include "kernels/shortlist.h"

namespace fuseline::kernels {
namespace {

// So many queries, in whole panels, share one pass over the items. More would push their scores out
// of cache.
constexpr std::int64_t kMostQueries = 96;

void multiply_block(const ProductBlock& block, const PackedWeights& b) {
  b.layout().is_by_columns() ? multiply_columns(block) : multiply_panels(block);
}

// A scorer multiplies a group of queries with a block of items, which gives `runs()` runs of
// scores. In a run, each item in turn has a score for each of `width()` queries.

// The items are the product's left operand, which needs no packing. One run holds all the queries.
class RowScorer {
 public:
  RowScorer(const MatrixView& queries, const MatrixView& items, const float* bias)
      : queries_(queries.transposed()), items_(items), bias_(bias) {}

  std::int64_t items() const { return items_.rows; }
  std::int64_t block_items() const { return 96; }  // Whole tiles.
  std::int64_t runs() const { return 1; }
  std::int64_t width() const { return queries_.columns(); }

  // Each row of a tile has its own. On Zen 3, one query over 256 MB takes 11 ms so, and 17 in one
  // stream, which prefetching only slows.
  std::int64_t streams() const {
    return queries_.layout().is_by_columns() ? kTileHeightByColumns : tile_height();
  }
  static std::int64_t item(const ItemBlock& block, std::int64_t i) { return block.dealt_item(i); }

  void score(const ItemBlock& block, float* scores) const {
    const MutableRows rows{scores, width()};
    for (std::int64_t i = 0; bias_ != nullptr && i < block.count; ++i) {
      std::fill_n(rows[i], width(), bias_[item(block, i)]);
    }
    const std::int64_t stride = items_.row_stride;
    multiply_block({.rows = block.count,
                    .depth = items_.columns,
                    .panel_depth = items_.columns,
                    .columns = width(),
                    .a = {items_.data + block.first * stride, block.gap * stride},
                    .b = queries_.floats(),
                    .addend = bias_ != nullptr ? rows : ConstRows{},
                    .c = rows,
                    .a_tile_stride = block.streams > 1 ? stride : 0},
                   queries_);
  }

 private:
  PackedWeights queries_;
  MatrixView items_;
  const float* bias_;
};

// The items are its right operand. Each query has a run.
class ColumnScorer {
 public:
  ColumnScorer(const MatrixView& queries, const PackedWeights& items, const float* bias)
      : queries_(queries), items_(items), bias_(bias) {}

  std::int64_t items() const { return items_.columns(); }
  std::int64_t block_items() const { return 256; }  // Whole panels.
  std::int64_t runs() const { return queries_.rows; }
  std::int64_t width() const { return 1; }
  std::int64_t streams() const { return 1; }
  static std::int64_t item(const ItemBlock& block, std::int64_t i) { return block.first + i; }

  void score(const ItemBlock& block, float* scores) const {
    multiply_block({.rows = queries_.rows,
                    .depth = items_.depth(),
                    .panel_depth = items_.depth(),
                    .columns = block.count,
                    .a = {queries_.data, queries_.row_stride},
                    .b = items_.floats() + block.first * items_.depth(),
                    .addend = ConstRows{bias_, 0}.from(0, block.first),
                    .c = {scores, block.count}},
                   items_);
  }

 private:
  MatrixView queries_;
  const PackedWeights& items_;
  const float* bias_;
};

// Offers items [first, last) to the queries' lists.
template <typename Scorer>
void scan_items(const Context& context, const Scorer& scorer, std::int64_t first, std::int64_t last,
                std::span<Shortlist> lists) {
  const std::int64_t width = scorer.width();
  const std::int64_t period = width * kBarsAtOnce;
  // The bars lie as the scores of kBarsAtOnce items do.
  std::vector<float> bars(scorer.runs() * period, lists.front().bar());
  Tensor score_room =
      context.allocate(DType::kFloat32, {scorer.runs() * width, scorer.block_items()});
  Tensor place_room = context.allocate(DType::kInt32, {width, scorer.block_items()});
  float* const scores = score_room.mutable_data<float>().data();
  const std::span<std::int32_t> places = place_room.mutable_data<std::int32_t>();

  const auto offer = [&](const ItemBlock& block) {
    context.check_deadline();
    const std::int64_t count = block.count;
    scorer.score(block, scores);
    for (std::int64_t run = 0; run < scorer.runs(); ++run) {
      const float* const run_scores = scores + run * count * width;
      float* const run_bars = &bars[run * period];
      const std::int64_t found =
          find_above(run_scores, count * width, run_bars, period, places.data());
      for (const std::int32_t place : places.first(found)) {
        const std::int64_t query = place % width;
        Shortlist& list = lists[run * width + query];
        if (!list.add(run_scores[place], Scorer::item(block, place / width))) continue;
        for (std::int64_t i = query; i < period; i += width) run_bars[i] = list.bar();
      }
    }
  };
  const std::int64_t streams = scorer.streams();
  // An odd length keeps the streams from competing for the same sets of the cache.
  std::int64_t length = (last - first) / streams;
  if (streams > 1 && length > 0 && length % 2 == 0) --length;
  const std::int64_t each = scorer.block_items() / streams;
  for (std::int64_t at = 0; at < length; at += each) {
    offer({first + at, std::min(each, length - at) * streams, streams, length});
  }
  if (const std::int64_t rest = first + length * streams; rest < last) offer({rest, last - rest});
}

// Threads share out the items, so each item is read once. Their lists are merged at the end.
template <typename Scorer>
void retrieve_group(const Context& context, const Retrieval& group, const Scorer& scorer) {
  ThreadPool& threads = context.threads();
  const std::int64_t queries = group.queries.rows;
  const std::int64_t block = scorer.block_items();
  const std::int64_t blocks = divide_up(scorer.items(), block);
  // Each part fills lists of its own, which is the cost of scoring some thousands of items for each
  // place in them. So only a large index has more parts than threads.
  const std::int64_t most_parts =
      std::min(std::max<std::int64_t>(scorer.items() / (1024 * group.k) / threads.size(), 1) *
                   threads.size(),
               std::max<std::int64_t>(scorer.items() / (4 * group.k), 1));
  const std::int64_t parts = std::min(
      most_parts,
      threads.parts_for(blocks, product_nanoseconds(queries, group.queries.columns, block)));

  const std::int64_t room = Shortlist::room_for(group.k, scorer.items());
  Tensor memory = context.allocate(DType::kUInt64, {parts * queries, room});
  std::vector<Shortlist> lists;
  lists.reserve(parts * queries);
  for (std::int64_t i = 0; i < parts * queries; ++i) {
    lists.emplace_back(group.k, memory.mutable_data<Entrant>().subspan(i * room, room));
  }
  threads.run(parts, [&](std::int64_t part) {
    scan_items(context, scorer, blocks * part / parts * block,
               std::min(blocks * (part + 1) / parts * block, scorer.items()),
               std::span(lists).subspan(part * queries, queries));
  });
  const double nanoseconds_each = 40.0 * static_cast<double>(group.k * parts);
  threads.parallel_for(queries, nanoseconds_each, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t query = begin; query < end; ++query) {
      context.check_deadline();
      Shortlist& list = lists[query];
      for (std::int64_t part = 1; part < parts; ++part) list.merge(lists[part * queries + query]);
      list.finish(group.positions + query * group.k, group.scores + query * group.k);
    }
  });
}

template <typename Scorer, typename Items>
void retrieve_in_groups(const Context& context, const Retrieval& all, const Items& items) {
  for (std::int64_t first = 0; first < all.queries.rows; first += kMostQueries) {
    Retrieval group = all;
    group.queries = all.queries.slice_rows(first, std::min(kMostQueries, all.queries.rows - first));
    group.scores += first * all.k;
    group.positions += first * all.k;
    retrieve_group(context, group, Scorer(group.queries, items, all.bias));
  }
}

}  // namespace

void retrieve(const Context& context, const Retrieval& retrieval, const MatrixView& items) {
  retrieve_in_groups<RowScorer>(context, retrieval, items);
}

void retrieve(const Context& context, const Retrieval& retrieval, const NarrowRows& items) {
  retrieve_in_groups<NarrowScorer>(context, retrieval, items);
}

void retrieve(const Context& context, const Retrieval& retrieval, const PackedWeights& items) {
  retrieve_in_groups<ColumnScorer>(context, retrieval, items);
}

}  // namespace fuseline::kernels

#include "kernels/matmul_tiles.h"

#include <algorithm>
#include <array>
#include <utility>

#include "fuseline/half.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul_tiles.cc"
#include <hwy/foreach_target.h>
// Highway itself comes after foreach_target.h.
#include <hwy/highway.h>

#include "kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {
namespace {

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;

constexpr std::int64_t kLanes = hn::MaxLanes(Tag());
constexpr std::int64_t kPanel = 2 * kLanes;

// A tile keeps rows x vectors sums in registers. It needs 8 or more to cover the latency of two
// multiply-add units, and has to leave 3 or 4 registers for the operands.
constexpr int kMostRows = FL_HAS_32_REGISTERS ? 8 : 6;
constexpr int kMostSums = 2 * kMostRows;
// For one row. On Zen 3, 12 made a small LSTM 2% slower: less of b stays in L1 between its steps.
constexpr int kMostVectors = 8;

// Fewer rows take whole panels side by side to fill the registers.
constexpr int most_vectors(int rows) { return std::min(kMostVectors, kMostSums / rows / 2 * 2); }

// Tiles fetch what is needed after them, a few bytes with each term. Otherwise the first tile to
// need it waits for memory, which the others leave idle.
struct Prefetch {
  const char* next;
  std::int64_t step;
};

// Tiles of one size, each below the last, over one stretch of the depth.
struct TileRun {
  std::int64_t tiles;
  std::int64_t depth;
  ConstRows a;
  std::int64_t a_tile_stride;
  const void* b;
  std::int64_t panel_stride;
  std::int64_t last_lanes;  // How much of the last vector is inside c.
  ConstRows addend;
  MutableRows c;
  Prefetch prefetch;
  bool rectifies;
  const Epilogue* epilogue;  // Of the whole block, where these tiles start at `row` and `column`.
  std::int64_t row;
  std::int64_t column;
};

template <int kRows, int kVectors>
using Sums = Vector[kRows][kVectors];

HWY_INLINE Vector load_weights(const float* from) { return hn::Load(Tag(), from); }

HWY_INLINE Vector load_weights(const Float16* from) {
#if FL_HAS_FLOAT16_CONVERSIONS
  const hn::Rebind<hwy::float16_t, Tag> halves;
  return hn::PromoteTo(Tag(), hn::Load(halves, reinterpret_cast<const hwy::float16_t*>(from)));
#else
  float lanes[kLanes];
  for (int i = 0; i < kLanes; ++i) lanes[i] = static_cast<float>(from[i]);
  return hn::LoadU(Tag(), lanes);
#endif
}

// Adds one term to every sum. The smaller operand is held in registers, and the other streams by.
template <int kRows, int kVectors, typename Weight>
HWY_INLINE void accumulate(ConstRows a, const Weight* b, std::int64_t panel_stride,
                           Sums<kRows, kVectors>& sums) {
  const Tag d;
  Vector held[std::min(kRows, kVectors)];
  if constexpr (kRows >= kVectors) {
    HWY_UNROLL(16)
    for (int v = 0; v < kVectors; ++v) {
      held[v] = load_weights(b + v / 2 * panel_stride + v % 2 * kLanes);
    }
    HWY_UNROLL(16)
    for (int r = 0; r < kRows; ++r) {
      const Vector factor = hn::Set(d, *a[r]);
      HWY_UNROLL(16)
      for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(factor, held[v], sums[r][v]);
    }
  } else {
    HWY_UNROLL(16)
    for (int r = 0; r < kRows; ++r) held[r] = hn::Set(d, *a[r]);
    HWY_UNROLL(16)
    for (int v = 0; v < kVectors; ++v) {
      const Vector factor = load_weights(b + v / 2 * panel_stride + v % 2 * kLanes);
      HWY_UNROLL(16)
      for (int r = 0; r < kRows; ++r) sums[r][v] = hn::MulAdd(held[r], factor, sums[r][v]);
    }
  }
}

template <int kRows, int kVectors>
HWY_INLINE void add_to_sums(ConstRows addend, std::int64_t last_lanes,
                            Sums<kRows, kVectors>& sums) {
  const Tag d;
  HWY_UNROLL(16)
  for (int i = 0; i < kRows * kVectors; ++i) {
    const int v = i % kVectors;
    const float* from = addend[i / kVectors] + v * kLanes;
    const bool is_whole = v + 1 < kVectors || last_lanes == kLanes;
    Vector& sum = sums[i / kVectors][v];
    sum = hn::Add(sum, is_whole ? hn::LoadU(d, from) : load_first(d, from, last_lanes));
  }
}

template <int kRows, int kVectors>
HWY_INLINE void store_sums(const Sums<kRows, kVectors>& sums, std::int64_t last_lanes,
                           MutableRows c) {
  const Tag d;
  HWY_UNROLL(16)
  for (int i = 0; i < kRows * kVectors; ++i) {
    const int v = i % kVectors;
    float* to = c[i / kVectors] + v * kLanes;
    if (v + 1 < kVectors || last_lanes == kLanes) {
      hn::StoreU(sums[i / kVectors][v], d, to);
    } else {
      store_first(sums[i / kVectors][v], d, to, last_lanes);
    }
  }
}

// The sums come through the L1 cache, which spares each size of tile a copy of each activation.
HWY_NOINLINE void finish_tile(const TileRun& run, std::int64_t row, const float* sums, int rows,
                              int vectors) {
  epilogue_kernel(run.epilogue->activation)(
      run.epilogue->from(run.row + row, run.column), {sums, vectors * kLanes}, rows,
      (vectors - 1) * kLanes + run.last_lanes, run.c.from(row));
}

template <typename Weight, int kRows, int kVectors>
void multiply_tiles(const TileRun& shared_run) {
  const Tag d;
  const TileRun run = shared_run;  // A copy, which stores to c cannot change.
  const char* upcoming = run.prefetch.next;
  const std::int64_t a_step = run.a_tile_stride != 0 ? run.a_tile_stride : kRows * run.a.stride;
  for (std::int64_t row = 0, a_start = 0; row < run.tiles * kRows;
       row += kRows, a_start += a_step) {
    Sums<kRows, kVectors> sums;
    HWY_UNROLL(16)
    for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(d);

    ConstRows a{run.a.data + a_start, run.a.stride};
    const auto* const begin = static_cast<const Weight*>(run.b);
    const Weight* const end = begin + run.depth * kPanel;
    HWY_UNROLL(4)
    for (const Weight* b = begin; b != end; b += kPanel, ++a.data) {
      if constexpr (most_vectors(kRows) == 2) {
        __builtin_prefetch(upcoming, /*rw=*/0, /*locality=*/2);
        upcoming += run.prefetch.step;
      }
      accumulate<kRows, kVectors>(a, b, run.panel_stride, sums);
    }

    if (run.addend.data != nullptr) {
      add_to_sums<kRows, kVectors>({run.addend[row], run.addend.stride}, run.last_lanes, sums);
    }
    if (shared_run.epilogue != nullptr) {
      HWY_ALIGN float held[kRows * kVectors * kLanes];
      store_sums<kRows, kVectors>(sums, kLanes, {held, kVectors * kLanes});
      finish_tile(shared_run, row, held, kRows, kVectors);
      continue;
    }
    if (shared_run.rectifies) {
      HWY_UNROLL(16)
      for (int i = 0; i < kRows * kVectors; ++i) {
        Vector& sum = sums[i / kVectors][i % kVectors];
        sum = relu(d, sum);
      }
    }
    store_sums<kRows, kVectors>(sums, run.last_lanes, {run.c[row], run.c.stride});
  }
}

using TileFunction = void (*)(const TileRun& run);

template <typename Weight, int kRows, int kVectors>
constexpr TileFunction tile_if_it_fits() {
  if constexpr (kVectors <= most_vectors(kRows)) {
    return &multiply_tiles<Weight, kRows, kVectors>;
  } else {
    return nullptr;
  }
}

template <typename Weight, int... kIndex>
constexpr auto tile_table(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{
      tile_if_it_fits<Weight, kIndex / kMostVectors + 1, kIndex % kMostVectors + 1>()...};
}

template <typename Weight>
TileFunction tile_of_size(std::int64_t rows, std::int64_t vectors) {
  static constexpr auto kTiles =
      tile_table<Weight>(std::make_integer_sequence<int, kMostRows * kMostVectors>());
  return kTiles[(rows - 1) * kMostVectors + vectors - 1];
}

// A block's rows, cut into tiles whose heights differ by one at most: 32 is 6 + 6 + 5 + 5 + 5 + 5.
// Five full tiles would leave 2 rows, too few to keep the multiply-add units busy.
struct RowCut {
  RowCut(std::int64_t rows, std::int64_t panel_bytes)
      : tiles(divide_up(rows, kMostRows)), short_rows(rows), panel_bytes_each(panel_bytes) {
    if (tiles == 1) return;  // Divisions would show in the time of a small product.
    short_rows = rows / tiles;
    tall_tiles = rows % tiles;
    panel_bytes_each /= tiles;
  }

  std::int64_t tiles;
  std::int64_t short_rows;
  std::int64_t tall_tiles = 0;
  std::int64_t panel_bytes_each;  // A tile's share of a panel's row.
};

template <typename Weight>
HWY_INLINE const Weight* weights_at(const ProductBlock& block, std::int64_t k,
                                    std::int64_t column) {
  return static_cast<const Weight*>(block.b) + column * block.panel_depth + k * kPanel;
}

// On Zen 3, fetching b saves 9% on an LSTM of 512 units, and fetching a 25% on 6400 x 144 x 80.
template <typename Weight>
HWY_INLINE Prefetch plan_prefetch(const ProductBlock& block, const RowCut& cut, std::int64_t k,
                                  std::int64_t column) {
  if (block.prefetches_a && block.depth > 0) {
    const std::int64_t share = block.rows * block.depth / divide_up(block.columns, kPanel);
    return {reinterpret_cast<const char*>(block.a[block.rows] + column / kPanel * share),
            divide_up(share * std::int64_t{sizeof(float)}, cut.tiles * block.depth)};
  }
  const std::int64_t next = column + (block.backwards ? -kPanel : kPanel);
  const std::int64_t panel = next >= 0 && next < block.columns ? next : column;
  return {reinterpret_cast<const char*>(weights_at<Weight>(block, k, panel)), cut.panel_bytes_each};
}

// All rows of `columns` columns from `column`, over the depth block that starts at `k`.
template <typename Weight>
HWY_INLINE void multiply_strip(const ProductBlock& block, const RowCut& cut, std::int64_t k,
                               std::int64_t column, std::int64_t columns) {
  const std::int64_t vectors = divide_up(columns, kLanes);
  const bool is_last = k + kDepthBlock >= block.depth;
  TileRun run{.tiles = cut.tall_tiles,
              .depth = std::min(kDepthBlock, block.depth - k),
              .a = block.a.from(0, k),
              .a_tile_stride = block.a_tile_stride,
              .b = weights_at<Weight>(block, k, column),
              .panel_stride = block.panel_depth * kPanel,
              .last_lanes = columns - (vectors - 1) * kLanes,
              .addend = (k == 0 ? block.addend : ConstRows(block.c)).from(0, column),
              .c = block.c.from(0, column),
              .prefetch = plan_prefetch<Weight>(block, cut, k, column),
              .rectifies = is_last && block.rectifies,
              .epilogue = is_last ? block.epilogue : nullptr,
              .row = 0,
              .column = column};
  if (cut.tall_tiles > 0) {
    tile_of_size<Weight>(cut.short_rows + 1, vectors)(run);
    const std::int64_t done = cut.tall_tiles * (cut.short_rows + 1);
    run.prefetch.next += cut.tall_tiles * run.depth * run.prefetch.step;
    run.a = run.a.from(done);
    run.addend = run.addend.from(done);
    run.c = run.c.from(done);
    run.row = done;
  }
  run.tiles = cut.tiles - cut.tall_tiles;
  tile_of_size<Weight>(cut.short_rows, vectors)(run);
}

template <typename Weight>
HWY_INLINE void multiply_panels_of(const ProductBlock& block) {
  const RowCut cut(block.rows, kPanel * sizeof(Weight));
  const std::int64_t panels = divide_up(block.columns, kPanel);
  const std::int64_t depth = std::max<std::int64_t>(block.depth, 1);  // An empty sum is stored too.
  std::int64_t strips = panels;
  std::int64_t width = kPanel;
  if (cut.tiles == 1) {  // Divisions show in the time of a small product.
    const int most_panels = most_vectors(block.rows) / 2;
    strips = panels <= most_panels ? 1 : divide_up(panels, most_panels);
    width *= strips == 1 ? panels : divide_up(panels, strips);
  }
  // One tile of rows reads b just once, so it reads straight through. More take a depth block at a
  // time, which keeps their share of a in cache.
  const std::int64_t depth_at_once = cut.tiles == 1 ? depth : kDepthBlock;
  for (std::int64_t first_k = 0; first_k < depth; first_k += depth_at_once) {
    const std::int64_t last_k = std::min(depth, first_k + depth_at_once);
    for (std::int64_t strip = 0; strip < strips; ++strip) {
      const std::int64_t column = (block.backwards ? strips - 1 - strip : strip) * width;
      for (std::int64_t k = first_k; k < last_k; k += kDepthBlock) {
        multiply_strip<Weight>(block, cut, k, column, std::min(width, block.columns - column));
      }
    }
  }
}

void multiply_panels_impl(const ProductBlock& block) {
  if (block.format == WeightFormat::kFloat16) return multiply_panels_of<Float16>(block);
  multiply_panels_of<float>(block);
}

template <int kRows>
HWY_INLINE void multiply_rows_by_columns(const ProductBlock& block, ConstRows a, std::int64_t row) {
  const Tag d;
  const std::int64_t whole = block.depth / kLanes * kLanes;
  for (std::int64_t column = 0; column < block.columns; ++column) {
    const float* b = static_cast<const float*>(block.b) + column * block.depth;
    Vector sums[kRows];
    for (Vector& sum : sums) sum = hn::Zero(d);
    for (std::int64_t k = 0; k < whole; k += kLanes) {
      const Vector factor = hn::LoadU(d, b + k);
      for (int r = 0; r < kRows; ++r) {
        sums[r] = hn::MulAdd(hn::LoadU(d, a[r] + k), factor, sums[r]);
      }
    }
    if (const std::int64_t rest = block.depth - whole; rest > 0) {
      const Vector factor = load_first(d, b + whole, rest);
      for (int r = 0; r < kRows; ++r) {
        sums[r] = hn::MulAdd(load_first(d, a[r] + whole, rest), factor, sums[r]);
      }
    }
    for (int r = 0; r < kRows; ++r) {
      float sum = hn::GetLane(hn::SumOfLanes(d, sums[r]));
      if (block.addend.data != nullptr) sum += block.addend[row + r][column];
      block.c[row + r][column] = sum;
    }
  }
}

void multiply_columns_impl(const ProductBlock& block) {
  constexpr int kRows = kTileHeightByColumns;
  const std::int64_t a_step =
      block.a_tile_stride != 0 ? block.a_tile_stride : kRows * block.a.stride;
  std::int64_t row = 0;
  for (; row + kRows <= block.rows; row += kRows) {
    multiply_rows_by_columns<kRows>(block, {block.a.data + row / kRows * a_step, block.a.stride},
                                    row);
  }
  for (; row < block.rows; ++row) multiply_rows_by_columns<1>(block, block.a.from(row), row);
}

void pack_panels_impl(const MatrixView& matrix, float* panels) {
  const Tag d;
  for (std::int64_t column = 0; column < matrix.columns; column += kPanel) {
    const MatrixView part = matrix.slice_columns(column, std::min(kPanel, matrix.columns - column));
    float* panel = panels + column * matrix.rows;
    if (part.columns == kPanel && part.column_stride == 1) {
      for (std::int64_t k = 0; k < part.rows; ++k) {
        const float* from = part.data + k * part.row_stride;
        hn::Store(hn::LoadU(d, from), d, panel + k * kPanel);
        hn::Store(hn::LoadU(d, from + kLanes), d, panel + k * kPanel + kLanes);
      }
    } else {
      if (part.columns < kPanel) std::fill_n(panel, part.rows * kPanel, 0.0F);
      copy_matrix(part, {panel, kPanel});
    }
  }
}

std::int64_t panel_width_impl() { return kPanel; }
std::int64_t tile_height_impl() { return kMostRows; }
bool has_float16_loads_impl() { return FL_HAS_FLOAT16_CONVERSIONS; }

}  // namespace
}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fuseline::kernels {

HWY_EXPORT(panel_width_impl);
HWY_EXPORT(tile_height_impl);
HWY_EXPORT(has_float16_loads_impl);
HWY_EXPORT(pack_panels_impl);
HWY_EXPORT(multiply_panels_impl);
HWY_EXPORT(multiply_columns_impl);

std::int64_t panel_width() { return HWY_DYNAMIC_DISPATCH(panel_width_impl)(); }
std::int64_t tile_height() { return HWY_DYNAMIC_DISPATCH(tile_height_impl)(); }
bool has_float16_loads() { return HWY_DYNAMIC_DISPATCH(has_float16_loads_impl)(); }

void pack_panels(const MatrixView& matrix, float* panels) {
  HWY_DYNAMIC_DISPATCH(pack_panels_impl)(matrix, panels);
}

void multiply_panels(const ProductBlock& block) {
  HWY_DYNAMIC_DISPATCH(multiply_panels_impl)(block);
}

void multiply_columns(const ProductBlock& block) {
  HWY_DYNAMIC_DISPATCH(multiply_columns_impl)(block);
}

}  // namespace fuseline::kernels
#endif

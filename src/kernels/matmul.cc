#include "kernels/matmul.h"

#include <algorithm>

#include "kernels/matmul_tiles.h"

namespace fuseline::kernels {
namespace {

// The rows of a that pass over all of b together: they stay in the L2 cache meanwhile. On Zen 3,
// 24, 48 and 96 were within 4% of each other; the largest reads a big b the fewest times.
constexpr std::int64_t kRowBlock = 96;

// A b this small stays in cache, so what the tiles wait for is a.
constexpr std::int64_t kCachedElements = 32768;

// The part of c in rows [first_row, last_row) and columns [first_column, last_column).
struct Region {
  std::int64_t first_row;
  std::int64_t last_row;
  std::int64_t first_column;  // At the start of a panel.
  std::int64_t last_column;
};

// A tile hides the call to its epilogue only behind this many terms. Shallower products finish a
// block of rows at a time, in cache. On Skylake, with a sigmoid, tile by tile took 40% longer for
// 36 terms, 5% longer for 256, and as long for 512.
constexpr std::int64_t kLeastDepthToFinishTiles = 512;

// Adds to `block` what it has not taken of the epilogue, and runs it.
void multiply_and_finish(ProductBlock& block, bool is_by_columns, Epilogue& epilogue) {
  if (block.addend.data != nullptr) epilogue.bias.data = nullptr;
  const bool is_left = epilogue.scale != nullptr || epilogue.residual.data != nullptr ||
                       (epilogue.activation != Activation::kLinear && !block.rectifies);
  if (is_by_columns) {
    multiply_columns(block);
  } else {
    if (is_left && block.depth >= kLeastDepthToFinishTiles) block.epilogue = &epilogue;
    multiply_panels(block);
  }
  if (is_left && block.epilogue == nullptr) {
    epilogue_kernel(epilogue.activation)(epilogue, block.c, block.rows, block.columns, block.c);
  }
}

// The same for rows of a whose elements lie apart. The tiles read a copy.
[[gnu::noinline]] void multiply_strided(ProductBlock& block, std::int64_t a_column_stride,
                                        bool is_by_columns, Epilogue& epilogue) {
  Tensor adjacent = Tensor::uninitialized(DType::kFloat32, {block.rows, block.depth});
  const MutableRows copy{adjacent.mutable_data<float>().data(), block.depth};
  copy_matrix({block.a.data, block.rows, block.depth, block.a.stride, a_column_stride}, copy);
  block.a = copy;
  block.prefetches_a = false;
  multiply_and_finish(block, is_by_columns, epilogue);
}

void multiply_region(const Context& context, const Product& product, const PackedWeights& b,
                     const Region& region) {
  const std::int64_t column = region.first_column;
  const bool is_b_cached = b.depth() * b.columns() <= kCachedElements;
  const bool is_by_columns = b.layout().is_by_columns();
  // The commonest epilogues, a bias and a ReLU, run in the tiles' registers.
  const Epilogue& epilogue = product.epilogue;
  const bool is_simple = epilogue.scale == nullptr && epilogue.residual.data == nullptr;
  const bool rectifies = is_simple && epilogue.activation == Activation::kRelu && !is_by_columns;
  const bool needs_only_tiles = product.a_column_stride == 1 && is_simple && !is_by_columns &&
                                (rectifies || epilogue.activation == Activation::kLinear);
  for (std::int64_t row = region.first_row; row < region.last_row;) {
    context.check_deadline();
    // The last two blocks share their rows, rather than leave a few to read all of b by themselves.
    const std::int64_t left = region.last_row - row;
    const std::int64_t rows = left <= kRowBlock ? left : std::min(kRowBlock, left / 2);
    ProductBlock block{
        .rows = rows,
        .depth = product.terms > 0 ? product.terms : b.depth(),
        .panel_depth = b.depth(),
        .columns = region.last_column - column,
        .a = product.a.from(row),
        .b = b.floats(product.b_index) + column * b.depth() +
             product.first_term * b.layout().panel_width,
        .addend = epilogue.scale == nullptr ? epilogue.bias.from(row, column) : ConstRows{},
        .c = product.c.from(row, column),
        .rectifies = rectifies,
        .backwards = product.backwards,
        .prefetches_a = is_b_cached && left >= 3 * rows};
    if (needs_only_tiles) {
      multiply_panels(block);
    } else if (Epilogue part = epilogue.from(row, column); product.a_column_stride == 1) {
      multiply_and_finish(block, is_by_columns, part);
    } else {
      multiply_strided(block, product.a_column_stride, is_by_columns, part);
    }
    row += rows;
  }
}

}  // namespace

double product_nanoseconds(std::int64_t rows, std::int64_t depth, std::int64_t columns,
                           WeightFormat /*format*/) {
  // One AVX2 core does about 45 multiply-adds in a nanosecond. Reading b costs as much as 3 rows.
  return static_cast<double>(std::max<std::int64_t>(rows, 3)) * static_cast<double>(depth) *
         static_cast<double>(std::max<std::int64_t>(columns, 4)) / 45;
}

bool outgrows_core(std::int64_t depth, std::int64_t columns, WeightFormat format) {
  // On two Zen 4 cores, columns were 7% faster than rows for 4 MB of weights, and 4% slower for 1.
  constexpr std::int64_t kMostBytes = 2 << 20;
  return depth * columns * weight_bytes(format) > kMostBytes;
}

std::int64_t parts_for_step(const ThreadPool& threads, std::int64_t rows, std::int64_t depth,
                            std::int64_t columns, WeightFormat format) {
  // Workers stay awake through a series, and each keeps its part of b in its own cache. So far less
  // work repays a fork than usual.
  constexpr double kLeastNanosecondsEach = 5000;
  const double nanoseconds = product_nanoseconds(rows, depth, columns, format);
  const std::int64_t panels = columns / panel_width();
  const auto most = static_cast<double>(std::min<std::int64_t>(threads.size(), panels));
  const auto parts = std::max<std::int64_t>(std::min(nanoseconds / kLeastNanosecondsEach, most), 1);
  if (parts == 1 || !outgrows_core(depth, columns, format)) return parts;
  // No cache keeps its part anyway, so a faster core may as well take more of them.
  return std::max(parts, threads.parts_for(panels, nanoseconds / static_cast<double>(panels)));
}

void multiply(const Context& context, const Product& product, const PackedWeights& b) {
  const std::int64_t rows = product.rows;
  const std::int64_t columns = b.columns();
  if (rows == 0 || columns == 0) return;
  ThreadPool& threads = context.threads();
  if (threads.size() == 1) return multiply_region(context, product, b, {0, rows, 0, columns});

  // Threads share out the rows if each gets enough to repay reading all of b. That is a constant
  // that every cache may keep, where a was just written and is costly to send to each core.
  constexpr std::int64_t kLeastRowsEach = 32;
  const double nanoseconds = product_nanoseconds(rows, b.depth(), columns);
  const bool has_rows_to_share = rows >= std::min(columns, kLeastRowsEach * threads.size());
  const bool is_bound_by_b =
      rows <= kRowBlock && rows < columns && outgrows_core(b.depth(), columns);
  if ((has_rows_to_share && !is_bound_by_b) || b.layout().is_by_columns()) {
    const std::int64_t parts = std::min(
        threads.parts_for(rows, nanoseconds / rows),
        std::max<std::int64_t>(rows / (kLeastRowsEach * threads.size()), 1) * threads.size());
    threads.run(parts, [&](std::int64_t part) {
      multiply_region(context, product, b,
                      {rows * part / parts, rows * (part + 1) / parts, 0, columns});
    });
    return;
  }
  const std::int64_t width = panel_width();
  const std::int64_t panels = divide_up(columns, width);
  const std::int64_t parts = product.is_step ? parts_for_step(threads, rows, b.depth(), columns)
                                             : threads.parts_for(panels, nanoseconds / panels);
  threads.run(parts, [&](std::int64_t part) {
    const std::int64_t first = panels * part / parts * width;
    const std::int64_t last = std::min(panels * (part + 1) / parts * width, columns);
    multiply_region(context, product, b, {0, rows, first, last});
  });
}

}  // namespace fuseline::kernels

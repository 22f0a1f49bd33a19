#include "kernels/matmul.h"

#include <algorithm>
#include <utility>

#include "kernels/byte_tiles.h"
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

// The last two blocks share their rows, rather than leave a few to read all of b by themselves.
std::int64_t rows_in_block(std::int64_t left) {
  return left <= kRowBlock ? left : std::min(kRowBlock, left / 2);
}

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

void multiply_floats(const Context& context, const Product& product, const PackedWeights& b,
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
    const std::int64_t left = region.last_row - row;
    const std::int64_t rows = rows_in_block(left);
    ProductBlock block{
        .rows = rows,
        .depth = product.terms > 0 ? product.terms : b.depth(),
        .panel_depth = b.depth(),
        .columns = region.last_column - column,
        .a = product.a.from(row),
        .b = b.panel_row(product.b_index, column, product.first_term),
        .addend = epilogue.scale == nullptr ? epilogue.bias.from(row, column) : ConstRows{},
        .c = product.c.from(row, column),
        .rectifies = rectifies,
        .backwards = product.backwards,
        .prefetches_a = is_b_cached && left >= 3 * rows,
        .format = b.format()};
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

void multiply_rounded(const Context& context, const Product& product, const PackedWeights& b,
                      const Region& region) {
  const std::int64_t column = region.first_column;
  const std::int64_t columns = region.last_column - column;
  BytePanels panels = BytePanels::of(b, product.b_index).from(column);
  // The tiles start at a whole octet of terms, so zeros go in front of a.
  const std::int64_t zeros = product.first_term % kOctet;
  const std::int64_t terms = product.terms > 0 ? product.terms : b.depth();
  const std::int64_t depth = zeros + terms;
  Tensor sums;
  if (terms < b.depth()) {
    const std::int64_t padded = round_up(columns, panels.width);
    sums = Tensor::uninitialized(DType::kFloat32, {byte_blocks(depth), padded});
    const MutableRows of_terms{sums.mutable_data<float>().data(), padded};
    panels.panels = &panels.at(product.first_term - zeros, 0);
    panels.sums = of_terms;
    sum_columns(panels, round_up(depth, kOctet), padded, of_terms);
  }
  for (std::int64_t row = region.first_row, rows = 0; row < region.last_row; row += rows) {
    context.check_deadline();
    rows = rows_in_block(region.last_row - row);
    ConstRows a = product.a.from(row);
    Tensor adjacent;
    if (zeros > 0 || product.a_column_stride != 1) {
      adjacent = Tensor::zeros(DType::kFloat32, {rows, depth});
      const MutableRows copy{adjacent.mutable_data<float>().data(), depth};
      copy_matrix({a.data, rows, terms, a.stride, product.a_column_stride}, copy.from(0, zeros));
      a = copy;
    }
    Epilogue epilogue = product.epilogue.from(row, column);
    const ConstRows addend =
        epilogue.scale == nullptr ? std::exchange(epilogue.bias, {}) : ConstRows{};
    const bool is_simple = epilogue.scale == nullptr && epilogue.residual.data == nullptr;
    const bool rectifies = is_simple && epilogue.activation == Activation::kRelu;
    const MutableRows c = product.c.from(row, column);
    multiply_bytes(
        {ByteRows(a, rows, depth), panels, columns, addend, c, rectifies, product.backwards});
    if (!rectifies && !(is_simple && epilogue.activation == Activation::kLinear)) {
      epilogue_kernel(epilogue.activation)(epilogue, c, rows, columns, c);
    }
  }
}

// Calls `multiply_region` for parts of c that cover it, perhaps on several threads.
template <typename MultiplyRegion>
void share_out(ThreadPool& threads, std::int64_t rows, const PackedWeights& b, bool is_step,
               const MultiplyRegion& multiply_region) {
  const std::int64_t columns = b.columns();
  if (rows == 0 || columns == 0) return;
  if (threads.size() == 1) return multiply_region({0, rows, 0, columns});

  // Threads share out the rows if each gets enough to repay reading all of b. That is a constant
  // that every cache may keep, where a was just written and is costly to send to each core.
  constexpr std::int64_t kLeastRowsEach = 32;
  const double nanoseconds = product_nanoseconds(rows, b.depth(), columns, b.format());
  const bool has_rows_to_share = rows >= std::min(columns, kLeastRowsEach * threads.size());
  const bool is_bound_by_b =
      rows <= kRowBlock && rows < columns && outgrows_core(b.depth(), columns, b.format());
  if ((has_rows_to_share && !is_bound_by_b) || b.layout().is_by_columns()) {
    const std::int64_t parts = std::min(
        threads.parts_for(rows, nanoseconds / rows),
        std::max<std::int64_t>(rows / (kLeastRowsEach * threads.size()), 1) * threads.size());
    threads.run(parts, [&](std::int64_t part) {
      multiply_region({rows * part / parts, rows * (part + 1) / parts, 0, columns});
    });
    return;
  }
  const std::int64_t width = panel_width();
  const std::int64_t panels = divide_up(columns, width);
  const std::int64_t parts = is_step ? parts_for_step(threads, rows, b.depth(), columns, b.format())
                                     : threads.parts_for(panels, nanoseconds / panels);
  threads.run(parts, [&](std::int64_t part) {
    const std::int64_t first = panels * part / parts * width;
    const std::int64_t last = std::min(panels * (part + 1) / parts * width, columns);
    multiply_region({0, rows, first, last});
  });
}

}  // namespace

double product_nanoseconds(std::int64_t rows, std::int64_t depth, std::int64_t columns,
                           WeightFormat format) {
  // In float32, one AVX2 core does about 45 multiply-adds in a nanosecond. Reading b costs as much
  // as 3 rows.
  const auto count = static_cast<double>(rows);
  double in_rows = std::max(count, 0.75 * static_cast<double>(weight_bytes(format)));
  double rounding = 0;  // Of a row, in the time of as many columns.
  if (weight_bytes(format) == 1) {
    in_rows = std::max(count / byte_tile_speedup(format), 0.75);
    rounding = 6 * count;
  } else if (format == WeightFormat::kFloat16 && !has_float16_loads()) {
    in_rows *= 4;
  }
  return (in_rows * static_cast<double>(std::max<std::int64_t>(columns, 4)) + rounding) *
         static_cast<double>(depth) / 45;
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
  share_out(context.threads(), product.rows, b, product.is_step, [&](const Region& region) {
    if (b.format() == WeightFormat::kInt8) return multiply_rounded(context, product, b, region);
    multiply_floats(context, product, b, region);
  });
}

void multiply_exactly(const Context& context, const ExactProduct& product, const PackedWeights& b) {
  share_out(context.threads(), product.rows, b, /*is_step=*/false, [&](const Region& region) {
    const std::int64_t column = region.first_column;
    for (std::int64_t row = region.first_row, rows = 0; row < region.last_row; row += rows) {
      context.check_deadline();
      rows = rows_in_block(region.last_row - row);
      multiply_bytes(ByteProduct<std::int32_t>{.a = ByteRows(product.a.from(row), rows, b.depth()),
                                               .b = BytePanels::of(b, product.b_index).from(column),
                                               .columns = region.last_column - column,
                                               .c = product.c.from(row, column)});
    }
  });
}

}  // namespace fuseline::kernels

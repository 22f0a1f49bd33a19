#include "ops/linalg/masked_product.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace fuseline::ops {
namespace {

// As many as pass over the weights together in a product, so the copies stay in cache.
constexpr std::int64_t kGatheredRows = 96;
// Copying a float in or out takes about as long as this many multiply-adds.
constexpr std::int64_t kCopyCost = 4;
// Runs of this many rows fill the tiles, and repay a pass over the weights for each.
constexpr std::int64_t kLongRun = 24;

void clear_rows(kernels::MutableRows rows, std::int64_t count, std::int64_t columns) {
  for (std::int64_t row = 0; row < count; ++row) std::fill_n(rows[row], columns, 0.0F);
}

void multiply_runs(const Context& context, const RowMask& mask, const kernels::Product& product,
                   ProductWeights w, double nanoseconds) {
  const auto multiply_run = [&](std::int64_t first, std::int64_t count, bool is_live) {
    if (!is_live) return clear_rows(product.c.from(first), count, w.columns());
    w.multiply(context, {.rows = count,
                         .a = product.a.from(first),
                         .epilogue = product.epilogue.from(first),
                         .c = product.c.from(first)});
  };
  context.threads().parallel_for(
      product.rows, nanoseconds / product.rows,
      [&](std::int64_t first, std::int64_t last) { mask.for_each_run(first, last, multiply_run); });
}

// Copies scattered rows side by side, a block at a time.
void multiply_gathered(const Context& context, std::span<const std::int64_t> rows,
                       const kernels::Product& product, ProductWeights w) {
  const kernels::Epilogue& epilogue = product.epilogue;
  const std::int64_t columns = w.columns();
  const std::int64_t most = std::min(kGatheredRows, std::ssize(rows));
  const std::int64_t apart = epilogue.scale != nullptr ? columns : 0;
  Tensor memory = Tensor::uninitialized(DType::kFloat32, {most, w.depth() + columns + apart});
  const kernels::MutableRows inputs{memory.mutable_data<float>().data(), w.depth()};
  const kernels::MutableRows terms{inputs[most], columns};
  const kernels::MutableRows sums{terms.data + most * apart, columns};
  for (std::int64_t first = 0; first < std::ssize(rows); first += most) {
    const auto block = rows.subspan(first, std::min(most, std::ssize(rows) - first));
    for (std::int64_t i = 0; i < std::ssize(block); ++i) {
      std::copy_n(product.a[block[i]], w.depth(), inputs[i]);
      kernels::copy_or_clear(epilogue.bias.from(block[i]).data, columns, terms[i]);
    }
    w.multiply(context, {.rows = std::ssize(block),
                         .a = inputs,
                         .epilogue = {epilogue.scale, terms, epilogue.activation, epilogue.alpha},
                         .c = sums});
    for (std::int64_t i = 0; i < std::ssize(block); ++i) {
      if (const float* residual = epilogue.residual.from(block[i]).data) {
        std::transform(sums[i], sums[i] + columns, residual, product.c[block[i]], std::plus());
      } else {
        std::copy_n(sums[i], columns, product.c[block[i]]);
      }
    }
  }
}

}  // namespace

void multiply_live_rows(const Context& context, const RowMask& mask,
                        const kernels::Product& product, ProductWeights w) {
  std::int64_t live = 0;
  std::int64_t runs = 0;
  mask.for_each_run(0, product.rows, [&](std::int64_t /*first*/, std::int64_t count, bool is_live) {
    live += is_live ? count : 0;
    runs += is_live ? 1 : 0;
  });
  if (live == product.rows) return w.multiply(context, product);
  const double nanoseconds = kernels::product_nanoseconds(live, w.depth(), w.columns());
  if (runs <= 1 || live >= runs * kLongRun)
    return multiply_runs(context, mask, product, w, nanoseconds);
  if ((product.rows - live) * w.depth() * w.columns() <=
      live * (w.depth() + 2 * w.columns()) * kCopyCost) {
    return w.multiply(context, product);
  }

  Tensor row_numbers = context.allocate(DType::kInt64, {live});
  const std::span<std::int64_t> rows = row_numbers.mutable_data<std::int64_t>();
  auto next = rows.begin();
  mask.for_each_run(0, product.rows, [&](std::int64_t first, std::int64_t count, bool is_live) {
    if (!is_live) return clear_rows(product.c.from(first), count, w.columns());
    std::iota(next, next + count, first);
    next += count;
  });
  context.threads().parallel_for(
      live, nanoseconds / live, [&](std::int64_t first, std::int64_t last) {
        multiply_gathered(context, rows.subspan(first, last - first), product, w);
      });
}

}  // namespace fuseline::ops

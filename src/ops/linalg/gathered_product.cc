#include "ops/linalg/gathered_product.h"

#include <algorithm>
#include <functional>

namespace fuseline::ops {
namespace {

// As many as pass over the weights together in a product, so the copies stay in cache.
constexpr std::int64_t kGatheredRows = 96;
// Copying a float in or out takes about as long as this many multiply-adds.
constexpr std::int64_t kCopyCost = 4;

// Empty unless there is a flag for each row.
std::span<const bool> row_flags(const Call& call, const DenseOptions& options, std::int64_t rows) {
  if (!options.has_mask) return {};
  const auto flags = call[options.mask_position(call.size())].data<bool>();
  return std::ssize(flags) == rows ? flags : std::span<const bool>();
}

}  // namespace

bool is_mask_worth_using(const Call& call, const DenseOptions& options, const Tensor& y,
                         std::int64_t depth) {
  const std::int64_t columns = y.shape().back();
  const std::int64_t rows = y.size() / columns;
  const auto flags = row_flags(call, options, rows);
  const std::int64_t skipped = std::count(flags.begin(), flags.end(), options.skipped_flag);
  return skipped * depth * columns > (rows - skipped) * (depth + 2 * columns) * kCopyCost;
}

void multiply_gathered(const Call& call, const DenseOptions& options, const GatherRows& gather,
                       const kernels::PackedWeights& w, const kernels::Epilogue& epilogue,
                       Tensor& y) {
  const Context& context = call.context();
  const std::int64_t columns = w.columns();
  const std::int64_t rows = y.size() / columns;
  const kernels::MutableRows y_rows{y.mutable_data<float>().data(), columns};
  const auto flags = row_flags(call, options, rows);

  Tensor row_numbers = context.allocate(DType::kInt64, {rows});
  const std::span<std::int64_t> needed = row_numbers.mutable_data<std::int64_t>();
  std::int64_t count = 0;
  for (std::int64_t row = 0; row < rows; ++row) {
    if (flags.empty() || flags[row] != options.skipped_flag) {
      needed[count++] = row;
    } else {
      std::fill_n(y_rows[row], columns, 0.0F);
    }
  }
  if (count == 0) return;

  const auto multiply_share = [&](std::int64_t first, std::int64_t last) {
    const std::int64_t most = std::min(kGatheredRows, last - first);
    const std::int64_t apart = epilogue.scale != nullptr ? columns : 0;
    Tensor memory = Tensor::uninitialized(DType::kFloat32, {most, w.depth() + columns + apart});
    const kernels::MutableRows inputs{memory.mutable_data<float>().data(), w.depth()};
    const kernels::MutableRows terms{inputs[most], columns};
    const kernels::MutableRows sums{terms.data + most * apart, columns};
    for (; first < last; first += most) {
      const auto block = needed.subspan(first, std::min(most, last - first));
      gather(block, inputs, terms);
      kernels::multiply(context,
                        {.rows = std::ssize(block),
                         .a = inputs,
                         .epilogue = {epilogue.scale, terms, epilogue.activation, epilogue.alpha},
                         .c = sums},
                        w);
      for (std::int64_t i = 0; i < std::ssize(block); ++i) {
        if (const float* residual = epilogue.residual.from(block[i]).data) {
          std::transform(sums[i], sums[i] + columns, residual, y_rows[block[i]], std::plus());
        } else {
          std::copy_n(sums[i], columns, y_rows[block[i]]);
        }
      }
    }
  };
  const double nanoseconds = kernels::product_nanoseconds(count, w.depth(), columns);
  context.threads().parallel_for(count, nanoseconds / count, multiply_share);
}

}  // namespace fuseline::ops

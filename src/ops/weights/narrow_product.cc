// Products with a NarrowMatrix. Each part's sums are the next one's bias.
#include <algorithm>
#include <cstring>
#include <functional>

#include "kernels/byte_panels.h"
#include "kernels/shared_columns.h"
#include "ops/weights/narrow_matrix.h"

namespace fuseline::ops {
namespace {

// For each thread, so that the sums stay in cache from one part to the next.
constexpr std::int64_t kRowsOverAllParts = 96;
// The shared row reads its weights alone, and so takes as long as several rows of a batch.
constexpr std::int64_t kLeastRowsToShare = 8;

// Whether a bias that is added afterwards gives the bits of one that is given to the product.
bool adds_bias_last(const kernels::PackedWeights& weights) {
  return weights.format() == kernels::WeightFormat::kInt8 && weights.depth() <= kernels::kByteBlock;
}

bool has_equal_rows(kernels::ConstRows a, std::int64_t rows, std::int64_t width) {
  for (std::int64_t row = 1; row < rows; ++row) {
    if (std::memcmp(a[0], a[row], width * sizeof(float)) != 0) return false;
  }
  return true;
}

}  // namespace

bool NarrowMatrix::is_sum_of_parts(std::int64_t width) const {
  return std::ranges::all_of(parts_, [&](const Part& part) {
    return part.weights->depth() == width &&
           (part.weights->format() == kernels::WeightFormat::kFloat16 ||
            adds_bias_last(*part.weights));
  });
}

void NarrowMatrix::multiply_part(const Context& context, kernels::Product product,
                                 std::size_t index) const {
  const Part& part = parts_[index];
  product.b_index = 0;
  if (part.gains.empty()) return kernels::multiply(context, product, *part.weights);
  const std::int64_t width = part.weights->depth();
  Tensor room = Tensor::uninitialized(DType::kFloat32, {product.rows, width});
  const kernels::MutableRows scaled{room.mutable_data<float>().data(), width};
  if (product.a_column_stride != 1) {
    kernels::copy_matrix(
        {product.a.data, product.rows, width, product.a.stride, product.a_column_stride}, scaled);
    product.a = scaled;
    product.a_column_stride = 1;
  }
  for (std::int64_t row = 0; row < product.rows; ++row) {
    std::transform(part.gains.begin(), part.gains.end(), product.a[row], scaled[row],
                   std::multiplies());
  }
  product.a = scaled;
  kernels::multiply(context, product, *part.weights);
}

// The product over the parts from `first` on, with an epilogue that has no scale.
void NarrowMatrix::add_parts(const Context& context, const kernels::Product& product,
                             std::size_t first, const Shares& shares) const {
  kernels::Product part = product;
  for (std::size_t i = first; i < parts_.size(); ++i) {
    part.a = product.a.from(0, parts_[i].first * product.a_column_stride);
    part.epilogue = i + 1 == parts_.size() ? product.epilogue : kernels::Epilogue();
    part.epilogue.bias = i == first ? product.epilogue.bias : product.c;
    if (shares.empty() || shares[i] == nullptr) {
      multiply_part(context, part, i);
    } else {
      kernels::epilogue_kernel(part.epilogue.activation)(part.epilogue, {shares[i], 0}, part.rows,
                                                         columns_, part.c);
    }
  }
}

void NarrowMatrix::multiply(const Context& context, const kernels::Product& product,
                            bool shares_columns) const {
  const kernels::PackedWeights& whole = *parts_[0].weights;
  if (parts_.size() == 1 && parts_[0].gains.empty()) {
    if (!shares_columns || whole.layout().has_integers()) return multiply_part(context, product, 0);
    return kernels::multiply_sharing_columns(context, product, whole);
  }
  const bool is_scaled = product.epilogue.scale != nullptr;
  kernels::Epilogue unscaled = is_scaled ? kernels::Epilogue() : product.epilogue;

  // Shared parts at the start become the bias. Later ones are added in their turn.
  std::size_t first = 0;
  Shares shares;
  Tensor room;
  if (shares_columns && product.rows >= kLeastRowsToShare && product.a_column_stride == 1) {
    shares.resize(parts_.size());
    room = context.allocate(DType::kFloat32, {std::ssize(parts_), columns_});
    for (std::size_t i = 0; i < parts_.size() && adds_bias_last(*parts_[i].weights); ++i) {
      const kernels::ConstRows a = product.a.from(0, parts_[i].first);
      if (!has_equal_rows(a, product.rows, parts_[i].weights->depth())) continue;
      const bool is_at_start = i == first && i + 1 < parts_.size() && unscaled.bias.stride == 0;
      const kernels::MutableRows sums{&room.mutable_data<float>()[i * columns_], columns_};
      const kernels::ConstRows bias = is_at_start ? unscaled.bias : kernels::ConstRows();
      multiply_part(context, {.rows = 1, .a = a, .epilogue = {.bias = bias}, .c = sums}, i);
      shares[i] = sums.data;
      if (!is_at_start) continue;
      unscaled.bias = {sums.data, 0};
      ++first;
    }
  }

  const std::int64_t blocks =
      kernels::divide_up(product.rows, kRowsOverAllParts * context.threads().size());
  for (std::int64_t i = 0, row = 0; i < blocks; ++i) {
    const kernels::Product block{.rows = (product.rows - row) / (blocks - i),
                                 .a = product.a.from(row),
                                 .a_column_stride = product.a_column_stride,
                                 .epilogue = unscaled.from(row),
                                 .c = product.c.from(row)};
    add_parts(context, block, first, shares);
    if (is_scaled) {
      kernels::epilogue_kernel(product.epilogue.activation)(product.epilogue.from(row), block.c,
                                                            block.rows, columns_, block.c);
    }
    row += block.rows;
  }
}

}  // namespace fuseline::ops

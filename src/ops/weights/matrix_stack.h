#pragma once

#include <cstdint>
#include <optional>

#include "kernels/matrix.h"
#include "ops/array/strided_copy.h"

namespace fuseline::ops {

// How a tensor's elements are read as matrices, one for each position in `batch`.
struct MatrixStack {
  Shape batch{};
  Shape batch_strides{};
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 1;

  // The matrices on the last two axes.
  static MatrixStack on_last_axes(const Shape& shape, bool transposed = false);
  // A view's axes in three runs: the batch, the rows and the columns. Nothing, unless the rows have
  // one stride between them, and the columns too.
  static std::optional<MatrixStack> of(const StridedView& view, int batch_axes, int row_axes);

  std::int64_t count() const { return batch.element_count(); }
  // Where matrix `index` starts in the tensor.
  std::int64_t start(std::int64_t index) const;
  kernels::MatrixView matrix(const Tensor& floats, std::int64_t index) const {
    return {floats.data<float>().data() + start(index), rows, columns, row_stride, column_stride};
  }

  MatrixStack transposed() const {
    return {batch, batch_strides, columns, rows, column_stride, row_stride};
  }
  // One matrix with the rows of all, if they have one stride between them.
  std::optional<MatrixStack> joined() const;
  // With the batch's axes, and then one each for the rows and the columns.
  StridedView view() const;

  friend bool operator==(const MatrixStack& a, const MatrixStack& b) = default;
};

}  // namespace fuseline::ops

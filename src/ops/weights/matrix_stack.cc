#include "ops/weights/matrix_stack.h"

#include <utility>

namespace fuseline::ops {
namespace {

// The stride of axes [first, last) taken as one, if they have one.
std::optional<std::int64_t> joint_stride(const StridedView& view, int first, int last) {
  const bool is_empty = view.sizes.element_count() == 0;
  std::int64_t stride = 1;
  std::int64_t size = 1;
  for (int axis = last - 1; axis >= first; --axis) {
    if (view.sizes[axis] == 1 || is_empty) continue;
    if (size == 1) stride = view.strides[axis];
    if (view.strides[axis] != stride * size) return std::nullopt;
    size *= view.sizes[axis];
  }
  return stride;
}

}  // namespace

MatrixStack MatrixStack::on_last_axes(const Shape& shape, bool transposed) {
  const int axes = shape.rank() - 2;
  MatrixStack stack{.rows = shape[axes], .columns = shape[axes + 1], .row_stride = shape[axes + 1]};
  for (int axis = 0; axis < axes; ++axis) {
    stack.batch.push_back(shape[axis]);
    stack.batch_strides.push_back(shape.element_count(axis + 1, shape.rank()));
  }
  if (transposed) {
    std::swap(stack.rows, stack.columns);
    std::swap(stack.row_stride, stack.column_stride);
  }
  return stack;
}

std::optional<MatrixStack> MatrixStack::of(const StridedView& view, int batch_axes, int row_axes) {
  const int middle = batch_axes + row_axes;
  const int rank = view.sizes.rank();
  const std::optional<std::int64_t> row_stride = joint_stride(view, batch_axes, middle);
  const std::optional<std::int64_t> column_stride = joint_stride(view, middle, rank);
  if (!row_stride || !column_stride) return std::nullopt;
  return MatrixStack{.batch = view.sizes.slice(0, batch_axes),
                     .batch_strides = view.strides.slice(0, batch_axes),
                     .rows = view.sizes.element_count(batch_axes, middle),
                     .columns = view.sizes.element_count(middle, rank),
                     .row_stride = *row_stride,
                     .column_stride = *column_stride};
}

std::int64_t MatrixStack::start(std::int64_t index) const {
  if (index == 0) return 0;
  std::int64_t offset = 0;
  for (int axis = batch.rank() - 1; axis > 0; --axis) {
    offset += index % batch[axis] * batch_strides[axis];
    index /= batch[axis];
  }
  return offset + index * batch_strides[0];
}

std::optional<MatrixStack> MatrixStack::joined() const {
  return batch.rank() == 0 ? *this : of(view(), 0, batch.rank() + 1);
}

StridedView MatrixStack::view() const {
  StridedView all{batch, batch_strides};
  all.sizes.append({rows, columns});
  all.strides.append({row_stride, column_stride});
  return all;
}

}  // namespace fuseline::ops

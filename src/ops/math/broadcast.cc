#include "ops/math/broadcast.h"

#include <algorithm>

#include "core/check.h"

namespace fuseline::ops {
namespace {

void advance(kernels::Plane& plane, DType dtype, std::int64_t elements) {
  plane.data = static_cast<const std::byte*>(plane.data) + elements * size_of(dtype);
}

}  // namespace

std::optional<Shape> broadcast_shape(const Shape& a, const Shape& b) {
  if (a.rank() < b.rank()) return broadcast_shape(b, a);
  Shape shape = a;
  for (int axis = 0; axis < b.rank(); ++axis) {
    std::int64_t& size = shape[a.rank() - b.rank() + axis];
    if (size == 1) size = b[axis];
    if (size != b[axis] && b[axis] != 1) return std::nullopt;
  }
  return shape;
}

Broadcast::Broadcast(std::span<const Tensor* const> operands)
    : shape_(operands[0]->shape()), count_(static_cast<int>(operands.size())) {
  columns_ = operands[0]->size();
  for (const Tensor* operand : operands.subspan(1)) {
    if (operand->rank() == 0 || operand->shape() == shape_) continue;
    std::optional<Shape> joint = broadcast_shape(shape_, operand->shape());
    FL_CHECK(joint, "incompatible shapes: {} and {} do not broadcast", shape_, operand->shape());
    shape_ = std::move(*joint);
    columns_ = shape_.element_count();
  }
  bool is_flat = true;
  for (int k = 0; k < count_; ++k) {
    const Tensor& operand = *operands[k];
    planes_[k] = {operand.bytes(), 0, operand.size() == columns_ ? 1 : 0};
    dtypes_[k] = operand.dtype();
    is_flat = is_flat && (operand.size() == columns_ || operand.size() == 1);
  }
  if (!is_flat && columns_ > 0) merge_axes(operands);
}

void Broadcast::merge_axes(std::span<const Tensor* const> operands) {
  std::array<std::int64_t, kMostOperands> strides{1, 1, 1};
  std::int64_t* merged_size = nullptr;
  unsigned previous_repeats = 0;
  int merged_axes = 0;
  for (int axis = 0; axis < shape_.rank(); ++axis) {
    const std::int64_t size = size_from_end(shape_, axis);
    if (size == 1) continue;
    unsigned repeats = 0;
    std::array<std::int64_t, 1 + kMostOperands> entry{size};
    for (int k = 0; k < count_; ++k) {
      if (size_from_end(operands[k]->shape(), axis) == 1) {
        repeats |= 1U << k;
      } else {
        entry[1 + k] = std::exchange(strides[k], strides[k] * size);
      }
    }
    // Neighbouring axes on which the same operands repeat are walked as one.
    if (merged_size != nullptr && repeats == previous_repeats) {
      *merged_size *= size;
      continue;
    }
    previous_repeats = repeats;
    if (merged_axes < 2) {
      merged_size = merged_axes == 0 ? &columns_ : &rows_;
      *merged_size = size;
      for (int k = 0; k < count_; ++k) {
        (merged_axes == 0 ? planes_[k].column_stride : planes_[k].row_stride) = entry[1 + k];
      }
    } else {
      merged_size = outer_axes_.emplace_back(entry).data();
    }
    ++merged_axes;
  }
}

void Broadcast::apply(kernels::MapKernel kernel, Tensor& out, ThreadPool& threads,
                      double nanoseconds_each) const {
  if (out.size() == 0) return;
  if (out.size() > columns_) {
    threads.parallel_for(
        out.size() / columns_, nanoseconds_each * static_cast<double>(columns_),
        [&](std::int64_t begin, std::int64_t end) { apply_to_rows(kernel, out, begin, end); });
    return;
  }
  threads.parallel_for(columns_, nanoseconds_each, [&](std::int64_t begin, std::int64_t end) {
    if (begin == 0) return kernel(planes_.data(), {out.mutable_bytes(), 1, end});
    auto planes = planes_;
    for (int k = 0; k < count_; ++k)
      advance(planes[k], dtypes_[k], begin * planes[k].column_stride);
    kernel(planes.data(), {out.mutable_bytes() + begin * size_of(out.dtype()), 1, end - begin});
  });
}

void Broadcast::apply_to_rows(kernels::MapKernel kernel, Tensor& out, std::int64_t begin,
                              std::int64_t end) const {
  while (begin < end) {
    const std::int64_t row = begin % rows_;
    const std::int64_t rows = std::min(rows_ - row, end - begin);
    auto planes = planes_;
    for (int k = 0; k < count_; ++k) advance(planes[k], dtypes_[k], row * planes[k].row_stride);
    std::int64_t matrix = begin / rows_;
    for (const auto& axis : outer_axes_) {
      for (int k = 0; k < count_; ++k)
        advance(planes[k], dtypes_[k], matrix % axis[0] * axis[1 + k]);
      matrix /= axis[0];
    }
    kernel(planes.data(),
           {out.mutable_bytes() + begin * columns_ * size_of(out.dtype()), rows, columns_});
    begin += rows;
  }
}

}  // namespace fuseline::ops

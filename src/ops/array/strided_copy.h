#pragma once

#include <cstddef>
#include <cstdint>

#include "core/context.h"

// Moving elements along regular strides: what slices, transposes, tiles and joins come down to.
namespace fuseline::ops {

// Element (i, j, ...) of the view lies at offset + i * strides[0] + j * strides[1] + ... of a
// tensor. Strides may be zero or negative. The caller keeps every such position in bounds.
struct StridedView {
  Shape sizes;
  Shape strides;
  std::int64_t offset = 0;

  // All of a tensor with this shape.
  static StridedView of(const Shape& shape);

  // Keeps `count` entries of an axis: begin, begin + step, ...
  void narrow(int axis, std::int64_t begin, std::int64_t count, std::int64_t step = 1) {
    offset += begin * strides[axis];
    strides[axis] *= step;
    sizes[axis] = count;
  }
};

// The view's elements under `shape`, which holds as many. Shares them where they are contiguous.
Tensor read_view(const Context& context, const Tensor& source, const StridedView& view,
                 Shape shape);
// Writes all of `source`, in order, to the view of `target`.
void write_view(const Context& context, const Tensor& source, const StridedView& view,
                Tensor& target);

// Copies `count` runs of `bytes`. The strides are in bytes.
void copy_runs(const std::byte* from, std::int64_t from_stride, std::byte* to,
               std::int64_t to_stride, std::int64_t count, std::int64_t bytes);

// A copy that may be written to. Its strings are still views of the same text.
Tensor copied(const Context& context, const Tensor& source);
// A tensor whose every element is the first of `value`.
Tensor filled(const Context& context, Shape shape, const Tensor& value);

// `source` with its axis order[i] as axis i. `order` must be a permutation.
Tensor transposed(const Context& context, const Tensor& source, const Shape& order);

// `source` repeated multiples[i] times along each axis i.
Tensor tiled(const Context& context, const Tensor& source, const Shape& multiples);

// `source` repeated to fill `shape`, under NumPy's broadcasting.
Tensor broadcast_to(const Context& context, const Tensor& source, const Shape& shape);

// Bytes per element. Refuses lists and tables, which have no elements to move.
std::int64_t element_bytes(const Tensor& tensor);

}  // namespace fuseline::ops

#include "ops/array/strided_copy.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "core/visit.h"
#include "ops/index_operands.h"

namespace fuseline::ops {
namespace {

constexpr double kNanosecondsPerByte = 0.1;
// A transpose reads so many cache lines at a time, and finishes with them before going on.
// Lines that lie a multiple of 1 KiB apart evict each other, so fewer of those are kept.
constexpr std::int64_t transpose_tile(std::int64_t stride) { return stride % 1024 == 0 ? 8 : 64; }

template <std::size_t kBytes>
void copy_fixed_runs(const std::byte* from, std::int64_t from_stride, std::byte* to,
                     std::int64_t to_stride, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    std::memcpy(to + i * to_stride, from + i * from_stride, kBytes);
  }
}

// One loop of a copy. The strides are in bytes.
struct Loop {
  std::int64_t count;
  std::int64_t from_stride;
  std::int64_t to_stride;
};

// A view as the fewest nested loops around a contiguous run, between a tensor and dense memory.
class LoopNest {
 public:
  // The view must not be empty, so fewer than 64 of its sizes are above 1.
  LoopNest(const StridedView& view, std::int64_t item_bytes) : run_bytes_(item_bytes) {
    std::int64_t dense_stride = item_bytes;
    for (int axis = view.sizes.rank() - 1; axis >= 0; --axis) {
      const std::int64_t count = view.sizes[axis];
      const std::int64_t stride = view.strides[axis] * item_bytes;
      if (count == 1) continue;
      if (depth_ == 0 && stride == run_bytes_) {
        run_bytes_ *= count;
      } else if (depth_ > 0 && stride == outermost().from_stride * outermost().count) {
        outermost().count *= count;
      } else {
        loops_[depth_++] = {count, stride, dense_stride};
      }
      dense_stride *= count;
    }
    total_bytes_ = dense_stride;
  }

  bool is_contiguous() const { return depth_ == 0; }

  // Makes the view the target of the copy.
  void reverse_direction() {
    for (int i = 0; i < depth_; ++i) std::swap(loops_[i].from_stride, loops_[i].to_stride);
  }

  void copy(ThreadPool& threads, const std::byte* from, std::byte* to) {
    if (depth_ == 0) return copy_runs(from, 0, to, 0, 1, run_bytes_);
    bring_nearest_loop_inside();
    const Loop outer = outermost();
    const double each = kNanosecondsPerByte * static_cast<double>(total_bytes_) / outer.count;
    threads.parallel_for(outer.count, each, [&](std::int64_t begin, std::int64_t end) {
      copy_level(depth_ - 1, end - begin, from + begin * outer.from_stride,
                 to + begin * outer.to_stride);
    });
  }

 private:
  Loop& outermost() { return loops_[depth_ - 1]; }

  // In a transpose, the loop that reads adjacent elements must be one of the two that are tiled.
  void bring_nearest_loop_inside() {
    for (int i = 2; i < depth_; ++i) {
      if (loops_[i].from_stride == run_bytes_) std::swap(loops_[i], loops_[1]);
    }
  }

  void copy_level(int level, std::int64_t count, const std::byte* from, std::byte* to) const {
    const Loop& loop = loops_[level];
    if (level == 0) return copy_runs(from, loop.from_stride, to, loop.to_stride, count, run_bytes_);
    if (level == 1) return copy_plane(count, from, to);
    for (std::int64_t i = 0; i < count; ++i) {
      copy_level(level - 1, loops_[level - 1].count, from + i * loop.from_stride,
                 to + i * loop.to_stride);
    }
  }

  void copy_plane(std::int64_t rows, const std::byte* from, std::byte* to) const {
    const Loop& column = loops_[0];
    const Loop& row = loops_[1];
    const bool transposes = std::abs(row.from_stride) < std::abs(column.from_stride);
    const std::int64_t tile = transposes ? transpose_tile(column.from_stride) : column.count;
    for (std::int64_t first = 0; first < column.count; first += tile) {
      for (std::int64_t i = 0; i < rows; ++i) {
        copy_runs(from + i * row.from_stride + first * column.from_stride, column.from_stride,
                  to + i * row.to_stride + first * column.to_stride, column.to_stride,
                  std::min(tile, column.count - first), run_bytes_);
      }
    }
  }

  std::array<Loop, 64> loops_;  // Innermost first.
  int depth_ = 0;
  std::int64_t run_bytes_;
  std::int64_t total_bytes_;
};

}  // namespace

StridedView StridedView::of(const Shape& shape) {
  StridedView view{.sizes = shape, .strides = shape};
  std::int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    view.strides[axis] = stride;
    stride *= shape[axis];
  }
  return view;
}

Tensor read_view(const Context& context, const Tensor& source, const StridedView& view,
                 Shape shape) {
  const std::int64_t item_bytes = element_bytes(source);
  if (shape.element_count() == 0) return context.allocate(source.dtype(), std::move(shape));
  LoopNest nest(view, item_bytes);
  if (nest.is_contiguous()) return source.view(view.offset, std::move(shape));
  Tensor result = context.allocate(source.dtype(), std::move(shape));
  nest.copy(context.threads(), source.bytes() + view.offset * item_bytes, result.mutable_bytes());
  return result;
}

void write_view(const Context& context, const Tensor& source, const StridedView& view,
                Tensor& target) {
  if (source.size() == 0) return;
  const std::int64_t item_bytes = element_bytes(source);
  LoopNest nest(view, item_bytes);
  nest.reverse_direction();
  nest.copy(context.threads(), source.bytes(), target.mutable_bytes() + view.offset * item_bytes);
}

void copy_runs(const std::byte* from, std::int64_t from_stride, std::byte* to,
               std::int64_t to_stride, std::int64_t count, std::int64_t bytes) {
  switch (bytes) {
    case 0: return;
    case 1: return copy_fixed_runs<1>(from, from_stride, to, to_stride, count);
    case 2: return copy_fixed_runs<2>(from, from_stride, to, to_stride, count);
    case 4: return copy_fixed_runs<4>(from, from_stride, to, to_stride, count);
    case 8: return copy_fixed_runs<8>(from, from_stride, to, to_stride, count);
    case 16: return copy_fixed_runs<16>(from, from_stride, to, to_stride, count);
    case 32: return copy_fixed_runs<32>(from, from_stride, to, to_stride, count);
    case 64: return copy_fixed_runs<64>(from, from_stride, to, to_stride, count);
    default:
      for (std::int64_t i = 0; i < count; ++i) {
        std::memcpy(to + i * to_stride, from + i * from_stride, bytes);
      }
  }
}

Tensor copied(const Context& context, const Tensor& source) {
  const std::int64_t bytes = source.size() * element_bytes(source);
  Tensor copy = context.allocate(source.dtype(), source.shape());
  std::copy_n(source.bytes(), bytes, copy.mutable_bytes());
  return copy;
}

Tensor filled(const Context& context, Shape shape, const Tensor& value) {
  const std::int64_t item_bytes = element_bytes(value);
  Tensor result = context.allocate(value.dtype(), std::move(shape));
  // One block is written element by element, and the rest are copies of it.
  constexpr std::int64_t kBlockBytes = 256;
  const std::int64_t total = result.size() * item_bytes;
  const std::int64_t block = std::min(total, kBlockBytes);
  std::byte* to = result.mutable_bytes();
  copy_runs(value.bytes(), 0, to, item_bytes, block / item_bytes, item_bytes);
  if (total > block) {
    copy_fixed_runs<kBlockBytes>(to, 0, to + block, block, total / block - 1);
    std::memcpy(to + total - total % block, to, total % block);
  }
  return result;
}

Tensor transposed(const Context& context, const Tensor& source, const Shape& order) {
  const StridedView whole = StridedView::of(source.shape());
  StridedView view = whole;
  for (int axis = 0; axis < order.rank(); ++axis) {
    view.sizes[axis] = whole.sizes[static_cast<int>(order[axis])];
    view.strides[axis] = whole.strides[static_cast<int>(order[axis])];
  }
  return read_view(context, source, view, view.sizes);
}

Tensor tiled(const Context& context, const Tensor& source, const Shape& multiples) {
  FL_CHECK(multiples.rank() == source.rank(), "multiples {} do not have the rank of shape {}",
           multiples, source.shape());
  const StridedView whole = StridedView::of(source.shape());
  StridedView view;
  Shape shape;
  for (int axis = 0; axis < source.rank(); ++axis) {
    FL_CHECK(multiples[axis] >= 0, "multiples must not be negative, but are {}", multiples);
    shape.push_back(checked_product(multiples[axis], source.dim(axis)));
    if (multiples[axis] != 1) {
      view.sizes.push_back(multiples[axis]);
      view.strides.push_back(0);
    }
    view.sizes.push_back(source.dim(axis));
    view.strides.push_back(whole.strides[axis]);
  }
  return read_view(context, source, view, std::move(shape));
}

Tensor broadcast_to(const Context& context, const Tensor& source, const Shape& shape) {
  const int added = shape.rank() - source.rank();
  FL_CHECK(added >= 0, "cannot broadcast shape {} to {}", source.shape(), shape);
  const StridedView whole = StridedView::of(source.shape());
  StridedView view{.sizes = shape, .strides = shape};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const bool repeats = axis < added || source.dim(axis - added) == 1;
    FL_CHECK(repeats || source.dim(axis - added) == shape[axis], "cannot broadcast shape {} to {}",
             source.shape(), shape);
    view.strides[axis] = repeats ? 0 : whole.strides[axis - added];
  }
  return read_view(context, source, view, shape);
}

std::int64_t element_bytes(const Tensor& tensor) {
  const std::size_t bytes = size_of(tensor.dtype());
  if (bytes == 0) refuse_unsupported(tensor.dtype());
  return static_cast<std::int64_t>(bytes);
}

}  // namespace fuseline::ops

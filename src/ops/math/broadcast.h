#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "core/thread_pool.h"
#include "fuseline/tensor.h"
#include "kernels/elementwise.h"

namespace fuseline::ops {

// The size of the axis that lies `back` before the last, or 1 if there is no such axis.
inline std::int64_t size_from_end(const Shape& shape, int back) {
  return back < shape.rank() ? shape[shape.rank() - 1 - back] : 1;
}

// NumPy's rule. Absent if the shapes do not fit.
std::optional<Shape> broadcast_shape(const Shape& a, const Shape& b);

// How to walk operands that broadcast against each other, as few and as large matrices as will do.
// It keeps pointers to their elements, but not to the tensors.
class Broadcast {
 public:
  static constexpr int kMostOperands = 3;

  // Throws if the shapes do not fit.
  explicit Broadcast(std::span<const Tensor* const> operands);

  const Shape& shape() const { return shape_; }

  // Fills `out`, which has shape() and may be an operand.
  void apply(kernels::MapKernel kernel, Tensor& out, ThreadPool& threads,
             double nanoseconds_each) const;

 private:
  void merge_axes(std::span<const Tensor* const> operands);
  // Rows are counted through all the matrices.
  void apply_to_rows(kernels::MapKernel kernel, Tensor& out, std::int64_t begin,
                     std::int64_t end) const;

  Shape shape_;
  int count_;
  std::array<kernels::Plane, kMostOperands> planes_{};
  std::array<DType, kMostOperands> dtypes_{};
  std::int64_t rows_ = 1;
  std::int64_t columns_ = 1;
  // The axes beyond one matrix, innermost first: a size, then each operand's stride.
  std::vector<std::array<std::int64_t, 1 + kMostOperands>> outer_axes_;
};

}  // namespace fuseline::ops

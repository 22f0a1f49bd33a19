#include "ops/operand_checks.h"

#include <algorithm>

#include "core/check.h"
#include "core/most_axes.h"
#include "core/tensor_values.h"

namespace fuseline::ops {

void expect_rank(const Tensor& tensor, int rank, std::string_view role) {
  FL_CHECK(tensor.rank() == rank, "expected {} of rank {}, found the shape {}", role, rank,
           tensor.shape());
}

void expect_min_rank(const Tensor& tensor, int rank, std::string_view role) {
  FL_CHECK(tensor.rank() >= rank, "expected {} of rank {} or more, found the shape {}", role, rank,
           tensor.shape());
}

void expect_shape(const Tensor& tensor, const Shape& shape, std::string_view role) {
  FL_CHECK(tensor.shape() == shape, "expected {} of shape {}, found {}", role, shape,
           tensor.shape());
}

void expect_dtype(const Tensor& tensor, DType dtype, std::string_view role) {
  FL_CHECK(tensor.dtype() == dtype, "expected {} of dtype {}, found {}", role, dtype,
           tensor.dtype());
}

int checked_axis(std::int64_t axis, int rank) {
  const std::optional<int> known = known_axis(axis, rank);
  FL_CHECK(known, "expected an axis in [{}, {}), found {}", -rank, rank, axis);
  return *known;
}

std::optional<int> known_axis(std::optional<std::int64_t> axis, int rank) {
  if (!axis || rank < 0 || *axis < -rank || *axis >= rank) return std::nullopt;
  return static_cast<int>(*axis < 0 ? *axis + rank : *axis);
}

bool names_axis(std::span<const std::int64_t> axes, int axis, int rank) {
  return std::ranges::any_of(axes, [&](auto named) { return known_axis(named, rank) == axis; });
}

Shape spelled_shape(const Tensor& sizes, std::string_view role) {
  // Old graphs spell a vector's shape as a scalar, and TensorFlow still takes that.
  FL_CHECK(sizes.rank() <= 1, "expected {} of rank 1, found the shape {}", role, sizes.shape());
  FL_CHECK(sizes.size() <= kMostAxes, "expected at most {} sizes in {}, found {}", kMostAxes, role,
           sizes.size());
  Shape shape(as_int64(sizes).data<std::int64_t>());
  for (const std::int64_t size : shape) {
    FL_CHECK(size >= 0, "expected no negative size in {}, found {}", role, shape);
  }
  return shape;
}

}  // namespace fuseline::ops

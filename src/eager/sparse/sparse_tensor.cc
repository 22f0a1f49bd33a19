#include "fuseline/sparse_tensor.h"

#include <algorithm>

#include "core/check.h"
#include "eager/convert.h"
#include "eager/trace/trace.h"

namespace fuseline {
namespace {

bool may_be_equal(std::int64_t a, std::int64_t b) { return a == b || a < 0 || b < 0; }

// What inference knows of a traced vector's elements.
PartialShape inferred_sizes(const Tensor& dense_shape, std::int64_t rank) {
  if (rank < 0) return std::nullopt;
  std::vector<std::int64_t> sizes(rank, -1);
  const auto& elements = eager::Trace::current().value_of(dense_shape)->type().elements;
  for (std::int64_t axis = 0; elements && axis < std::min(rank, std::ssize(*elements)); ++axis) {
    if ((*elements)[axis].is_known()) sizes[axis] = (*elements)[axis].value();
  }
  return sizes;
}

}  // namespace

SparseTensor::SparseTensor(const Value& indices, const Value& values, const Value& dense_shape,
                           const PartialShape& known_shape)
    : indices_(eager::to_tensor(indices, DType::kInt64)),
      values_(eager::to_tensor(values)),
      dense_shape_(eager::to_tensor(dense_shape, DType::kInt64)) {
  // The sizes that only a call can compare are left to the ops that read the parts.
  if (indices_.rank() != 2 || values_.rank() != 1 || dense_shape_.rank() != 1 ||
      !may_be_equal(indices_.shape()[0], values_.shape()[0]) ||
      !may_be_equal(indices_.shape()[1], dense_shape_.shape()[0])) {
    fail(ErrorCode::kBadValue,
         "a SparseTensor needs indices [n,rank], values [n] and dense_shape [rank]; found shapes "
         "{}, {} and {}",
         indices_.shape(), values_.shape(), dense_shape_.shape());
  }
  if (!dense_shape_.is_traced()) return;
  traced_shape_ = known_shape;
  const PartialShape inferred =
      inferred_sizes(dense_shape_, std::max(indices_.shape()[1], dense_shape_.shape()[0]));
  if (!inferred) return;
  if (!traced_shape_ || traced_shape_->size() != inferred->size()) traced_shape_ = inferred;
  for (std::size_t axis = 0; axis < inferred->size(); ++axis) {
    if ((*inferred)[axis] >= 0) (*traced_shape_)[axis] = (*inferred)[axis];
  }
}

PartialShape SparseTensor::known_shape() const {
  if (dense_shape_.is_traced()) return traced_shape_;
  const std::span<const std::int64_t> sizes = dense_shape_.data<std::int64_t>();
  return std::vector(sizes.begin(), sizes.end());
}

Shape SparseTensor::shape() const {
  if (!dense_shape_.is_traced()) return Shape(dense_shape_.data<std::int64_t>());
  if (!traced_shape_) {
    fail(ErrorCode::kBadType,
         "the rank of this traced SparseTensor is unknown; give its spec a shape");
  }
  return Shape(*traced_shape_);
}

SparseTensor SparseTensor::with_values(const Value& new_values) const {
  return {indices_, new_values, dense_shape_, traced_shape_};
}

}  // namespace fuseline

#include "fuseline/ragged_tensor.h"

#include <algorithm>

#include "eager/convert.h"
#include "eager/ragged/parts.h"
#include "eager/run_op.h"
#include "fuseline/array.h"

namespace fuseline {

using eager::RaggedParts;
using eager::RowPartition;

RaggedTensor::RaggedTensor(std::shared_ptr<const RaggedParts> parts) : parts_(std::move(parts)) {}

DType RaggedTensor::dtype() const { return parts_->flat.dtype(); }
int RaggedTensor::rank() const { return parts_->rank(); }
int RaggedTensor::ragged_rank() const { return parts_->ragged_rank(); }
std::int64_t RaggedTensor::nrows() const { return parts_->rows(); }
Value RaggedTensor::values() const { return parts_->inner(1).to_value(); }
const Tensor& RaggedTensor::flat_values() const { return parts_->flat; }

Shape RaggedTensor::shape() const {
  Shape sizes{nrows()};
  for (const RowPartition& partition : parts_->partitions) {
    sizes.push_back(partition.uniform_length.value_or(-1));
  }
  sizes.append(parts_->flat.shape().slice(1, parts_->flat.rank()));
  return sizes;
}

Shape RaggedTensor::bounding_shape() const {
  Shape sizes = shape();
  for (int level = 0; level < ragged_rank(); ++level) {
    const RowPartition& partition = parts_->partitions[level];
    std::int64_t longest = partition.uniform_length.value_or(0);
    for (std::int64_t row = 0; row < partition.rows(); ++row) {
      longest = std::max(longest, partition.length(row));
    }
    sizes[level + 1] = longest;
  }
  return sizes;
}

Tensor RaggedTensor::row_splits() const {
  return eager::cast_tensor(parts_->partitions[0].splits, parts_->splits_dtype);
}

std::vector<Tensor> RaggedTensor::nested_row_splits() const {
  std::vector<Tensor> all;
  for (const RowPartition& partition : parts_->partitions) {
    all.push_back(eager::cast_tensor(partition.splits, parts_->splits_dtype));
  }
  return all;
}

Value RaggedTensor::row_lengths(int axis) const {
  axis = eager::to_axis(axis, rank());
  const DType dtype = parts_->splits_dtype;
  if (axis == 0) return eager::index_tensor(std::array{nrows()}, {}, dtype);
  if (axis > ragged_rank()) {
    const Shape& inner = parts_->flat.shape();
    const int along = axis - ragged_rank();
    return parts_->with_flat(fill(inner.slice(0, along), constant(inner[along], dtype)));
  }
  const RowPartition& partition = parts_->partitions[axis - 1];
  const Tensor lengths = eager::index_tensor(partition.lengths(), {partition.rows()}, dtype);
  return parts_->around(axis - 1, {.flat = lengths}).to_value();
}

Tensor RaggedTensor::value_rowids() const {
  const RowPartition& partition = parts_->partitions[0];
  return eager::index_tensor(partition.row_ids(), {partition.items()}, parts_->splits_dtype);
}

std::optional<std::int64_t> RaggedTensor::uniform_row_length() const {
  return parts_->partitions[0].uniform_length;
}

RaggedTensor RaggedTensor::with_values(const Value& new_values) const {
  RaggedParts values = RaggedParts::of(new_values);
  const std::int64_t wanted = parts_->partitions[0].items();
  if (values.rank() == 0 || values.rows() != wanted) {
    fail(ErrorCode::kBadValue, "expected values with {} rows, found {}", wanted,
         new_values.describe());
  }
  return parts_->around(1, std::move(values)).to_ragged();
}

RaggedTensor RaggedTensor::with_flat_values(const Value& new_values) const {
  return parts_->with_flat(new_values);
}

RaggedTensor RaggedTensor::with_row_splits_dtype(DType dtype) const {
  if (dtype != DType::kInt32 && dtype != DType::kInt64) {
    fail(ErrorCode::kBadValue, "row splits must be int32 or int64, found {}", dtype);
  }
  for (const RowPartition& partition : parts_->partitions) {
    eager::index_tensor(std::array{partition.items()}, {}, dtype);  // Throws unless it fits.
  }
  return RaggedParts{parts_->partitions, parts_->flat, dtype}.to_ragged();
}

Tensor RaggedTensor::to_tensor(const Value& default_value, const PartialShape& shape) const {
  Shape sizes = bounding_shape();
  if (shape) {
    FL_CHECK(std::ssize(*shape) == rank(), "`shape` must have rank {}, found {}", rank(),
             shape->size());
    for (int axis = 0; axis < rank(); ++axis) {
      if ((*shape)[axis] != -1) sizes[axis] = (*shape)[axis];
    }
  }
  std::vector<Tensor> inputs{eager::int_vector(sizes.dims()), parts_->flat,
                             default_value.is_none() ? Tensor::zeros(dtype(), {})
                                                     : eager::to_tensor(default_value, dtype())};
  for (const RowPartition& partition : parts_->partitions) inputs.push_back(partition.splits);
  const ops::Attrs attrs{{"row_partition_types", ops::Strings(ragged_rank(), "ROW_SPLITS")},
                         {"num_row_partition_tensors", ragged_rank()}};
  return eager::run_op<1>(ops::instantiate("RaggedTensorToTensor"_op, attrs), inputs)[0];
}

SparseTensor RaggedTensor::to_sparse() const {
  std::vector<Tensor> inputs;
  for (const RowPartition& partition : parts_->partitions) inputs.push_back(partition.splits);
  inputs.push_back(parts_->flat);
  const auto [indices, values, dense_shape] = eager::run_op<3>(
      ops::instantiate("RaggedTensorToSparse"_op, {{"RAGGED_RANK", ragged_rank()}}), inputs);
  return {indices, values, dense_shape};
}

}  // namespace fuseline

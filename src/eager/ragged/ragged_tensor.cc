#include "fuseline/ragged_tensor.h"

#include "eager/convert.h"
#include "eager/ragged/parts.h"
#include "eager/run_op.h"
#include "fuseline/array.h"

namespace fuseline {

using eager::RaggedParts;
using eager::RowPartition;
using eager::Size;

RaggedTensor::RaggedTensor(std::shared_ptr<const RaggedParts> parts) : parts_(std::move(parts)) {}

DType RaggedTensor::dtype() const { return parts_->flat.dtype(); }
int RaggedTensor::rank() const { return parts_->rank(); }
int RaggedTensor::ragged_rank() const { return parts_->ragged_rank(); }
std::int64_t RaggedTensor::nrows() const { return parts_->rows().number(); }
Value RaggedTensor::values() const { return parts_->inner(1).to_value(); }
const Tensor& RaggedTensor::flat_values() const { return parts_->flat; }

Shape RaggedTensor::shape() const {
  const Size& rows = parts_->partitions[0].rows;
  Shape sizes{rows.is_known() ? rows.number() : -1};
  for (const RowPartition& partition : parts_->partitions) {
    const std::optional<Size>& length = partition.uniform_length;
    sizes.push_back(length && length->is_known() ? length->number() : -1);
  }
  sizes.append(parts_->flat.shape().slice(1, parts_->flat.rank()));
  return sizes;
}

Shape RaggedTensor::bounding_shape() const { return Shape(bounding_sizes().data<std::int64_t>()); }

Tensor RaggedTensor::bounding_sizes() const {
  return eager::shape_tensor(parts_->bounding_sizes());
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
  if (axis == 0) return eager::as_index_dtype(parts_->rows().tensor(), dtype);
  if (axis > ragged_rank()) {
    const int along = axis - ragged_rank();
    const Tensor lengths = fill(eager::shape_tensor(eager::dims_of(parts_->flat, 0, along)),
                                eager::dim_of(parts_->flat, along).tensor(dtype));
    return parts_->around(ragged_rank(), {.flat = lengths}).to_value();
  }
  const Tensor lengths = eager::cast_tensor(parts_->partitions[axis - 1].lengths(), dtype);
  return parts_->around(axis - 1, {.flat = lengths}).to_value();
}

Tensor RaggedTensor::value_rowids() const {
  return eager::cast_tensor(parts_->partitions[0].row_ids(), parts_->splits_dtype);
}

std::optional<std::int64_t> RaggedTensor::uniform_row_length() const {
  const std::optional<Size>& length = parts_->partitions[0].uniform_length;
  return length ? std::optional(length->number()) : std::nullopt;
}

RaggedTensor RaggedTensor::with_values(const Value& new_values) const {
  return parts_->with_items(1, new_values).to_ragged();
}

RaggedTensor RaggedTensor::with_flat_values(const Value& new_values) const {
  return parts_->with_flat(new_values);
}

RaggedTensor RaggedTensor::with_row_splits_dtype(DType dtype) const {
  if (dtype != DType::kInt32 && dtype != DType::kInt64) {
    fail(ErrorCode::kBadValue, "row splits must be int32 or int64, found {}", dtype);
  }
  if (dtype == parts_->splits_dtype) return *this;
  for (const RowPartition& partition : parts_->partitions) {
    eager::as_index_dtype(partition.items.tensor(), dtype);  // Throws unless it fits.
  }
  return RaggedParts{parts_->partitions, parts_->flat, dtype}.to_ragged();
}

Tensor RaggedTensor::to_tensor(const Value& default_value, const PartialShape& shape) const {
  return parts_->padded(default_value, shape ? eager::int_vector(*shape) : eager::int_scalar(-1));
}

SparseTensor RaggedTensor::to_sparse() const {
  std::vector<Tensor> inputs;
  for (const RowPartition& partition : parts_->partitions) inputs.push_back(partition.splits);
  inputs.push_back(parts_->flat);
  const auto [indices, values, dense_shape] = eager::run_op<3>(
      ops::instantiate("RaggedTensorToSparse"_op, {{"RAGGED_RANK", ragged_rank()}}), inputs);
  const Shape known = shape();
  return {indices, values, dense_shape, std::vector(known.begin(), known.end())};
}

}  // namespace fuseline

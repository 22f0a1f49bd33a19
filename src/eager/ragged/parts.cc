#include "eager/ragged/parts.h"

#include <algorithm>
#include <numeric>

#include "core/tensor_values.h"
#include "eager/convert.h"
#include "eager/functions/selection.h"
#include "eager/run_op.h"

namespace fuseline::eager {

void expect_room_for_positions(std::int64_t count) {
  FL_CHECK(count >= 0, "expected a count of 0 or more, found {}", count);
  Context().expect_room(count, sizeof(std::int64_t));
}

std::vector<std::int64_t> positions(std::int64_t count, std::int64_t value) {
  expect_room_for_positions(count);
  std::vector<std::int64_t> all(count, value);
  return all;
}

RowPartition RowPartition::from_lengths(std::span<const std::int64_t> lengths) {
  Tensor splits = Tensor::zeros(DType::kInt64, {std::ssize(lengths) + 1});
  std::partial_sum(lengths.begin(), lengths.end(), splits.mutable_data<std::int64_t>().begin() + 1);
  return {std::move(splits)};
}

RowPartition RowPartition::uniform(std::int64_t rows, std::int64_t length) {
  Tensor splits = Context().allocate(DType::kInt64, {rows + 1});
  const std::span<std::int64_t> bounds = splits.mutable_data<std::int64_t>();
  for (std::int64_t row = 0; row <= rows; ++row) bounds[row] = row * length;
  return {std::move(splits), length};
}

std::vector<std::int64_t> RowPartition::lengths() const {
  std::vector<std::int64_t> all(rows());
  for (std::int64_t row = 0; row < rows(); ++row) all[row] = length(row);
  return all;
}

std::vector<std::int64_t> RowPartition::row_ids() const {
  std::vector<std::int64_t> ids = positions(items());
  for (std::int64_t row = 0; row < rows(); ++row) {
    std::fill_n(ids.begin() + start(row), length(row), row);
  }
  return ids;
}

bool same_rows(std::span<const RowPartition> a, std::span<const RowPartition> b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const auto& x, const auto& y) { return identical(x.splits, y.splits); });
}

RaggedParts RaggedParts::of(const Value& value, std::optional<DType> hint) {
  if (const auto* ragged = value.get_if<RaggedTensor>()) return of(*ragged);
  return {.flat = hint ? to_tensor_like(value, *hint) : to_tensor(value)};
}

std::vector<RaggedParts> RaggedParts::of_each(std::span<const Value* const> values) {
  const DType dtype = common_dtype(values);
  std::vector<RaggedParts> all;
  all.reserve(values.size());
  for (const Value* value : values) all.push_back(of(*value, dtype));
  return all;
}

RaggedTensor RaggedParts::to_ragged() && {
  return RaggedTensor(std::make_shared<const RaggedParts>(std::move(*this)));
}

Value RaggedParts::to_value() && {
  if (partitions.empty()) return std::move(flat);
  return std::move(*this).to_ragged();
}

RaggedParts RaggedParts::inner(int levels) const {
  return {{partitions.begin() + levels, partitions.end()}, flat, splits_dtype};
}

RaggedParts RaggedParts::around(int level, RaggedParts values) const {
  if (level == 0) return values;
  values.partitions.insert(values.partitions.begin(), partitions.begin(),
                           partitions.begin() + level);
  values.splits_dtype = splits_dtype;
  return values;
}

Value RaggedParts::with_flat(const Value& values) const {
  RaggedParts replacement = of(values);
  if (replacement.rank() == 0 || replacement.rows() != flat.dim(0)) {
    fail(ErrorCode::kBadValue, "expected values with {} rows, found {}", flat.dim(0),
         values.describe());
  }
  return around(ragged_rank(), std::move(replacement)).to_value();
}

RaggedParts RaggedParts::deepened(int ragged_rank) const {
  RaggedParts deeper = *this;
  while (deeper.ragged_rank() < ragged_rank) {
    Shape shape = deeper.flat.shape();
    FL_CHECK(shape.rank() >= 2, "a tensor of rank {} cannot have {} ragged dimensions", rank(),
             ragged_rank);
    deeper.partitions.push_back(RowPartition::uniform(shape[0], shape[1]));
    shape[1] = shape.element_count(0, 2);
    shape.erase(0);
    deeper.flat = deeper.flat.reshaped(shape);
  }
  return deeper;
}

RaggedParts RaggedParts::expanded(int axis) const {
  RaggedParts result = *this;
  if (partitions.empty() || axis > ragged_rank()) {
    Shape shape = flat.shape();
    shape.insert(axis - ragged_rank(), 1);
    result.flat = flat.reshaped(shape);
  } else if (axis == 0) {
    result.partitions.insert(result.partitions.begin(), RowPartition::uniform(1, rows()));
  } else {
    result.partitions.insert(result.partitions.begin() + axis - 1,
                             RowPartition::uniform(partitions[axis - 1].rows(), 1));
  }
  return result;
}

RaggedParts RaggedParts::take_rows(std::span<const std::int64_t> picked) const {
  if (partitions.empty()) return {{}, gather_rows(flat, int_vector(picked)), splits_dtype};
  std::vector<Tensor> inputs;
  inputs.reserve(partitions.size() + 2);
  for (const RowPartition& partition : partitions) inputs.push_back(partition.splits);
  inputs.push_back(flat);
  inputs.push_back(int_vector(picked));
  std::vector<Tensor> outputs(partitions.size() + 1);
  run_op(instantiate("RaggedGather"_op, {{"PARAMS_RAGGED_RANK", ragged_rank()},
                                         {"OUTPUT_RAGGED_RANK", ragged_rank()}}),
         inputs, outputs);

  RaggedParts taken{partitions, outputs.back(), splits_dtype};
  for (int level = 0; level < ragged_rank(); ++level)
    taken.partitions[level].splits = outputs[level];
  return taken;
}

RaggedParts group(RowPartition partition, RaggedParts values) {
  values.partitions.insert(values.partitions.begin(), std::move(partition));
  return values;
}

}  // namespace fuseline::eager

// RaggedTensor's factories, which check what they are given.

#include <numeric>

#include "eager/convert.h"
#include "eager/ragged/parts.h"
#include "eager/run_op.h"
#include "fuseline/array.h"
#include "fuseline/math.h"
#include "fuseline/operators.h"

namespace fuseline {
namespace {

using eager::RaggedParts;
using eager::require_each;
using eager::require_not_negative;
using eager::require_sorted;
using eager::RowPartition;
using eager::Size;

// The vector that describes a partition, as int64, and the dtype that it came in.
struct PartitionVector {
  Tensor numbers;
  DType dtype = DType::kInt64;
};

// A list takes the dtype of the row splits of `values`, if that has any.
PartitionVector read_partition(const Value& value, std::string_view role,
                               const Value& values = {}) {
  const auto* array = value.get_if<detail::Literal>();
  const auto* ragged = values.get_if<RaggedTensor>();
  const bool is_int32 =
      (array != nullptr && array->is_array && array->natural == DType::kInt32) ||
      (ragged != nullptr && RaggedParts::of(*ragged).splits_dtype == DType::kInt32);
  const Tensor tensor = eager::to_tensor_like(value, is_int32 ? DType::kInt32 : DType::kInt64);
  if (tensor.rank() != 1 || (tensor.dtype() != DType::kInt32 && tensor.dtype() != DType::kInt64)) {
    fail(ErrorCode::kBadValue, "`{}` must be an int32 or int64 vector, found {}", role,
         value.describe());
  }
  return {eager::cast_tensor(tensor, DType::kInt64), tensor.dtype()};
}

RaggedParts read_values(const Value& values) {
  RaggedParts parts = RaggedParts::of(values);
  if (parts.rank() == 0) fail(ErrorCode::kBadValue, "`values` must have a rank of at least 1");
  return parts;
}

RaggedTensor finish(RowPartition partition, RaggedParts values, DType splits_dtype) {
  const Size count = values.rows();
  FL_CHECK(eager::require_equal({&partition.items, 1}, {&count, 1},
                                "the rows must hold as many values as there are"),
           "the rows hold {} values, but there are {}", partition.items.number(), count.number());
  values.splits_dtype = splits_dtype;
  return group(std::move(partition), std::move(values)).to_ragged();
}

// Of each row of a tensor [rows, width, ...], once its trailing padding is dropped.
Tensor unpadded_lengths(const Tensor& tensor, const Value& padding) {
  ops::Ints item_axes(tensor.rank() - 2);
  std::iota(item_axes.begin(), item_axes.end(), 2);
  const Value is_kept =
      reduce_any(not_equal(tensor, eager::to_tensor(padding, tensor.dtype())), item_axes);
  const Value ends = eager::positions(1, eager::dim_of(tensor, 1) + 1);
  return maximum(reduce_max(where(is_kept, ends, 0), 1), 0);
}

bool is_nested(const Value& lengths) {
  if (const auto* literal = lengths.get_if<detail::Literal>())
    return !literal->is_array && literal->elements.rank() == 2;
  const auto* list = lengths.get_if<Value::List>();
  return list != nullptr && !list->empty() && eager::to_indices(list->front()).rank() == 1;
}

// The first lengths[i] items of each row i of a tensor [rows, width, ...].
RaggedParts cut_rows(const Tensor& tensor, const Tensor& lengths) {
  if (!eager::require_equal(eager::dims_of(lengths), eager::dims_of(tensor, 0, 1),
                            "there must be one of `lengths` for each row")) {
    fail(ErrorCode::kBadValue, "expected {} lengths, found {}", tensor.dim(0), lengths.size());
  }
  const RaggedParts whole = RaggedParts{.flat = tensor}.deepened(1);
  const Tensor starts = whole.partitions[0].starts();
  const eager::Runs kept =
      eager::runs(starts, starts + minimum(maximum(lengths, 0), eager::dim_of(tensor, 1).tensor()));
  return group({kept.splits, whole.rows()}, whole.inner(1).take_rows(kept.positions));
}

// Of a sparse matrix whose entries fill each row from its start, in order.
RowPartition right_ragged_rows(const Tensor& indices, const Size& rows) {
  constexpr std::string_view kMessage = "the SparseTensor is not right-ragged";
  if (indices.is_traced() || !rows.is_known()) {
    const Tensor ids = eager::column_of(indices, 0);
    require_sorted(ids, kMessage);
    eager::require(greater_equal(ids, 0) & less(ids, rows.tensor()), kMessage);
    RowPartition partition = RowPartition::from_row_ids(ids, rows);
    eager::require(equal(eager::column_of(indices, 1), partition.columns()), kMessage);
    return partition;
  }
  Tensor lengths = Context().zeros(DType::kInt64, {rows.number()});
  const std::span<std::int64_t> counts = lengths.mutable_data<std::int64_t>();
  const std::span<const std::int64_t> at = indices.data<std::int64_t>();
  for (std::size_t i = 0; i < at.size(); i += 2) {
    const std::int64_t row = at[i];
    FL_CHECK(
        row >= (i == 0 ? 0 : at[i - 2]) && row < std::ssize(counts) && at[i + 1] == counts[row]++,
        "{}: entry [{},{}] is out of order or follows a gap", kMessage, row, at[i + 1]);
  }
  return RowPartition::from_lengths(lengths);
}

}  // namespace

RaggedTensor RaggedTensor::from_row_splits(const Value& values, const Value& row_splits) {
  const auto [given, dtype] = read_partition(row_splits, "row_splits", values);
  if (given.shape()[0] == 0) fail(ErrorCode::kBadValue, "`row_splits` must not be empty");
  // The copy keeps the checked numbers safe from whoever lent their memory.
  const Tensor splits = given.clone();
  const Size first = eager::element_of(splits, 0);
  FL_CHECK(eager::require_equal({{first}}, {{Size(0)}}, "`row_splits` must start with 0"),
           "`row_splits` must start with 0, found {}", first.number());
  require_sorted(splits, "`row_splits` must not decrease");
  return finish(RowPartition::from_splits(splits), read_values(values), dtype);
}

RaggedTensor RaggedTensor::from_row_lengths(const Value& values, const Value& row_lengths) {
  const auto [lengths, dtype] = read_partition(row_lengths, "row_lengths", values);
  RaggedParts parts = read_values(values);
  require_not_negative(lengths, "`row_lengths` must not be negative");
  RowPartition partition = RowPartition::from_lengths(lengths);
  // A sum that overflows is negative first.
  require_not_negative(partition.splits, "the rows hold more values than there are");
  return finish(std::move(partition), std::move(parts), dtype);
}

RaggedTensor RaggedTensor::from_value_rowids(const Value& values, const Value& value_rowids,
                                             const Value& nrows) {
  const auto [ids, dtype] = read_partition(value_rowids, "value_rowids", values);
  require_sorted(ids, "`value_rowids` must not decrease");
  const bool has_ends = !ids.is_traced() && ids.size() > 0;
  require_not_negative(has_ends ? ids.view(0, {1}) : ids, "`value_rowids` must not be negative");
  const Size last = has_ends ? eager::last_of(ids) : eager::largest_of(ids, -1);
  const Size rows = nrows.is_none() ? last + 1 : Size(nrows);
  if (!rows.is_known() || !last.is_known()) {
    eager::require(greater(rows.tensor(), last.tensor()),
                   "`nrows` must be more than the last of `value_rowids`");
  } else if (rows.number() <= last.number()) {
    fail(ErrorCode::kBadValue, "`nrows` must be more than {}, found {}", last.number(),
         rows.number());
  }
  RaggedParts parts = read_values(values);
  if (!eager::require_equal(eager::dims_of(ids), {{parts.rows()}},
                            "there must be one of `value_rowids` for each value")) {
    fail(ErrorCode::kBadValue, "expected {} `value_rowids`, found {}", parts.rows().number(),
         ids.size());
  }
  return finish(RowPartition::from_row_ids(ids, rows), std::move(parts), dtype);
}

RaggedTensor RaggedTensor::from_uniform_row_length(const Value& values,
                                                   const Value& uniform_row_length,
                                                   const Value& nrows) {
  RaggedParts parts = read_values(values);
  const Tensor length = Size(uniform_row_length).tensor();
  require_not_negative(length, "`uniform_row_length` must not be negative");
  const Tensor filled = math::floordiv(parts.rows().tensor(), maximum(length, 1));
  const Tensor rows = nrows.is_none() ? filled : Size(nrows).tensor();
  require_each(rows, equal(rows, filled) | (equal(length, 0) & greater(rows, 0)),
               "`nrows` must be the number of rows that the values fill");
  const DType dtype = parts.splits_dtype;
  return finish(RowPartition::uniform(Size(rows), Size(length)), std::move(parts), dtype);
}

RaggedTensor RaggedTensor::from_tensor(const Value& tensor) { return from_tensor(tensor, {}); }

RaggedTensor RaggedTensor::from_tensor(const Value& tensor, const FromTensorOptions& options) {
  const RaggedParts dense{.flat = eager::to_tensor(tensor)};
  const int levels = options.ragged_rank;
  if (levels < 1 || levels >= dense.rank()) {
    fail(ErrorCode::kBadValue, "`ragged_rank` must be in [1, {}) for shape {}, found {}",
         dense.rank(), dense.flat.shape(), levels);
  }
  if (!options.lengths.is_none() && !options.padding.is_none()) {
    fail(ErrorCode::kBadValue, "give `lengths` or `padding`, not both");
  }
  if (options.lengths.is_none() && options.padding.is_none())
    return dense.deepened(levels).to_ragged();

  if (is_nested(options.lengths)) {
    const Value::List nested = options.lengths.items();
    if (std::ssize(nested) >= dense.rank() || (levels != 1 && levels != std::ssize(nested))) {
      fail(ErrorCode::kBadValue, "{} lists of lengths do not fit rank {} and a `ragged_rank` of {}",
           nested.size(), dense.rank(), levels);
    }
    RaggedParts cut = dense;
    for (const Value& lengths : nested) {
      cut = cut.around(cut.ragged_rank(),
                       cut_rows(cut.flat, read_partition(lengths, "lengths").numbers));
    }
    return std::move(cut).to_ragged();
  }

  // Only the innermost ragged dimension is cut.
  const RaggedParts outer = dense.deepened(levels - 1);
  const Tensor lengths = options.lengths.is_none()
                             ? unpadded_lengths(outer.flat, options.padding)
                             : read_partition(options.lengths, "lengths").numbers;
  return outer.around(levels - 1, cut_rows(outer.flat, lengths)).to_ragged();
}

RaggedTensor RaggedTensor::from_sparse(const SparseTensor& st_input) {
  if (st_input.rank() != 2) {
    fail(ErrorCode::kBadValue, "the SparseTensor must have rank 2, found {}", st_input.rank());
  }
  RowPartition partition =
      right_ragged_rows(st_input.indices(), eager::element_of(st_input.dense_shape(), 0));
  return finish(std::move(partition), {.flat = st_input.values()}, DType::kInt64);
}

}  // namespace fuseline

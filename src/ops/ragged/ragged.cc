// Ops on ragged tensors, which come as the row splits of each ragged axis and then the flat values.

#include <numeric>

#include "core/tensor_values.h"
#include "core/visit.h"
#include "ops/array/gather.h"
#include "ops/array/range_length.h"
#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/ragged/row_splits.h"
#include "ops/registry.h"
#include "ops/supported_dtypes.h"

namespace fuseline::ops {
namespace {

class RaggedTensorToSparse : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    const int levels = in.size() - 1;
    const Type& values = in[levels];
    const Dim rank = values.rank() >= 1 ? Dim(levels + values.rank()) : Dim();
    Type shape = non_negative(Type::vector(DType::kInt64, rank));
    if (rank.is_known()) {
      Dims sizes = joined(Dims(levels + 1), dims_between(values, 1, values.rank()));
      sizes[0] = as_size(in[0].dim(0) + -1);
      shape = holding(shape, sizes);
    }
    return {non_negative(Type(DType::kInt64, Dims{values.element_count(), rank})),
            values.rearranged(Dims{values.element_count()}), shape};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    const int values = in.size() - 1;
    const AxisMap::List list = map.given_list();
    map.convert(values, 1);
    map.values(list, In(values));
    for (int i = 0; i < values; ++i) map.partition(list, In(i), AxisMap::Form::kSplits);
    map.sparse(list, Out(0), Out(1), Out(2));
    if (values != 1 || in[values].rank() != 1) map.mix_all();
  }

  void run(Call& call) const override {
    const std::vector<RowSplits> levels = read_nested_splits(call, call.size() - 1);
    const Tensor& values = call[call.size() - 1];
    Shape shape{levels[0].rows()};
    for (std::size_t i = 0; i < levels.size(); ++i) {
      const std::int64_t items = i + 1 < levels.size() ? levels[i + 1].rows() : values.dim(0);
      FL_CHECK(levels[i].items() == items, "row splits end at {}, but there are {} values",
               levels[i].items(), items);
      shape.push_back(levels[i].longest());
    }
    shape.append(values.shape().slice(1, values.rank()));
    call.output(1) = values.reshaped({values.size()});
    call.output(2) = index_vector(call.context(), DType::kInt64, shape.dims());
    Tensor& indices = call.allocate(0, DType::kInt64, {values.size(), shape.rank()});
    if (values.size() > 0) write_coordinates(levels, values, indices);
  }

 private:
  // Fills one column at a time, from the innermost.
  static void write_coordinates(const std::vector<RowSplits>& levels, const Tensor& values,
                                Tensor& indices) {
    const std::int64_t rank = indices.dim(1);
    std::int64_t* index = indices.mutable_data<std::int64_t>().data();
    // Column 0 holds each value's place among the items of the axis that is being written.
    for (std::int64_t i = 0; i < values.size(); ++i) index[i * rank] = i;
    std::int64_t* const end = index + values.size() * rank;
    std::int64_t column = rank - 1;
    for (int axis = values.rank() - 1; axis > 0; --axis, --column) {
      for (std::int64_t* at = index; at != end; at += rank) {
        at[column] = at[0] % values.dim(axis);
        at[0] /= values.dim(axis);
      }
    }
    for (; column > 0; --column) {
      const RowSplits& splits = levels[column - 1];
      std::int64_t row = 0;
      for (std::int64_t* at = index; at != end; at += rank) {
        while (at[0] >= splits.end(row)) ++row;
        at[column] = at[0] - splits.begin(row);
        at[0] = row;
      }
    }
  }
};

class RaggedGather : public Op {
 public:
  explicit RaggedGather(AttrReader& attrs)
      : levels_(output_count(attrs, "OUTPUT_RAGGED_RANK", 1)) {}

  Types infer(const OperandTypes& in) const override {
    const Type& values = in[in.size() - 2];
    Types results(levels_, non_negative(Type::vector(in[0].dtype)));
    results.push_back(values.rearranged(with_rows(values, {})));
    return results;
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.convert(in.size() - 2, levels_);
  }

  void run(Call& call) const override {
    const std::vector<RowSplits> levels = read_nested_splits(call, call.size() - 2);
    const Tensor& indices = call[call.size() - 1];
    expect_min_rank(indices, 1, "indices");
    FL_CHECK(indices.rank() - 1 + std::ssize(levels) == levels_,
             "indices of shape {} do not give {} ragged axes", indices.shape(), levels_);
    int output = 0;
    const auto emit = [&](std::span<const std::int64_t> splits) {
      call.output(output++) = index_vector(call.context(), call[0].dtype(), splits);
    };
    for (int axis = 1; axis < indices.rank(); ++axis) {
      const std::int64_t count = checked_sum(indices.shape().element_count(0, axis), 1);
      call.context().expect_room(count, sizeof(std::int64_t));
      Ints splits(count);
      for (std::int64_t i = 0; i < std::ssize(splits); ++i) splits[i] = i * indices.dim(axis);
      emit(splits);
    }

    Tensor rows = as_int64(indices);
    for (const std::int64_t row : rows.data<std::int64_t>()) {
      FL_CHECK(row >= 0 && row < levels[0].rows(), "index {} is outside [0, {})", row,
               levels[0].rows());
    }
    for (const RowSplits& level : levels) {
      const auto picked = rows.data<std::int64_t>();
      Ints splits{0};
      for (const std::int64_t row : picked) {
        splits.push_back(checked_sum(splits.back(), level.length(row)));
      }
      Tensor items = call.context().allocate(DType::kInt64, {splits.back()});
      std::int64_t* item = items.mutable_data<std::int64_t>().data();
      for (std::size_t i = 0; i < picked.size(); ++i) {
        std::iota(item + splits[i], item + splits[i + 1], level.begin(picked[i]));
      }
      rows = std::move(items);
      emit(splits);
    }
    call.output(output) =
        take_rows(call.context(), call[call.size() - 2], rows.data<std::int64_t>());
  }

 private:
  int levels_;
};

// A row for each start, limit and delta, any of which may be one scalar for all rows.
class RaggedRange : public Op {
 public:
  explicit RaggedRange(AttrReader& attrs)
      : splits_dtype_(index_dtype(attrs, "Tsplits", DType::kInt64)) {}

  Types infer(const OperandTypes& in) const override {
    expect_supported(CommonNumberTypes{}, in[0].dtype);
    Type values = Type::vector(in[0].dtype);
    if (is_integer(values.dtype)) values.range = hull(in[0].range, in[1].range);
    if (in[2].range.min > 0) values.range.min = in[0].range.min;
    return {non_negative(Type::vector(splits_dtype_)), values};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    const AxisMap::Label rows = map.new_label();
    for (int i = 0; i < in.size(); ++i) {
      if (in[i].rank() != 0) map.mark(In(i), {rows});
    }
    map.ragged(map.new_list(rows), Out(1), Out(0), AxisMap::Form::kSplits);
  }

  void run(Call& call) const override {
    std::optional<std::int64_t> rows;
    for (int i = 0; i < call.size(); ++i) {
      const Tensor& bound = call[i];
      FL_CHECK(
          bound.rank() == 0 || (bound.rank() == 1 && rows.value_or(bound.size()) == bound.size()),
          "starts, limits and deltas must be scalars or vectors of one length, but have shapes "
          "{}, {} and {}",
          call[0].shape(), call[1].shape(), call[2].shape());
      if (bound.rank() == 1) rows = bound.size();
    }
    visit(CommonNumberTypes{}, call[0].dtype(),
          [&]<typename T>() { fill<T>(call, rows.value_or(1)); });
  }

 private:
  template <typename T>
  void fill(Call& call, std::int64_t rows) const {
    const auto operand = [&](int index, std::int64_t row) {
      return call[index].data<T>()[call[index].rank() == 0 ? 0 : row];
    };
    Ints splits{0};
    for (std::int64_t row = 0; row < rows; ++row) {
      const std::int64_t length = range_length(operand(0, row), operand(1, row), operand(2, row));
      splits.push_back(checked_sum(splits.back(), length));
    }
    call.output(0) = index_vector(call.context(), splits_dtype_, splits);
    T* to = call.allocate(1, kDTypeOf<T>, {splits.back()}).template mutable_data<T>().data();
    for (std::int64_t row = 0; row < rows; ++row) {
      const T delta = operand(2, row);
      T value = operand(0, row);
      for (std::int64_t i = splits[row]; i < splits[row + 1]; ++i, value += delta) to[i] = value;
    }
  }

  DType splits_dtype_;
};

const OpFamily kRaggedFamily{
    "ragged",
    {
        define<RaggedTensorToSparse>(
            "RaggedTensorToSparse"_op,
            {.operands = {variadic("rt_nested_splits"), "rt_dense_values"}}),
        define<RaggedGather>("RaggedGather"_op, {.operands = {variadic("params_nested_splits"),
                                                              "params_dense_values", "indices"}}),
        define<RaggedRange>("RaggedRange"_op, {.operands = {"starts", "limits", "deltas"}}),
    }};

}  // namespace
}  // namespace fuseline::ops

// Ops that put a default value where a sparse tensor has none.

#include <algorithm>
#include <utility>

#include "core/tensor_values.h"
#include "ops/array/gather.h"
#include "ops/array/scatter.h"
#include "ops/array/strided_copy.h"
#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

void expect_default(const Tensor& default_value, const Tensor& values) {
  expect_rank(default_value, 0, "default_value");
  expect_dtype(default_value, values.dtype(), "default_value");
}

class SparseToDense : public Op {
 public:
  explicit SparseToDense(AttrReader& attrs)
      : validates_(attrs.get<bool>("validate_indices", true)) {}

  Types infer(const OperandTypes& in) const override {
    Type result(in[2].dtype, in[1].spelled_shape());
    result.range = hull(in[2].range, in[3].range);
    return only(result);
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.convert(2);
    map.sparse(map.given_list(map.label(Out(), 0)), In(0), In(2), In(1));
    const Type& result = map.type(Out());
    if (in[0].rank() != 2 || !result.shape) map.mix_all();
    for (int axis = 1; axis < result.rank(); ++axis) {
      axis == 1 && result.dim(1).is_unknown() ? map.pad(Out(), {.axis = 1, .value_operand = 3})
                                              : map.read_size(1, axis);
    }
  }

  void run(Call& call) const override {
    const Tensor& given = call[0];
    FL_CHECK(given.rank() <= 2, "indices must be at most a matrix, but have shape {}",
             given.shape());
    const std::int64_t count = given.rank() > 0 ? given.dim(0) : 1;
    const std::int64_t rank = given.rank() > 1 ? given.dim(1) : 1;
    expect_shape(call[1], {rank}, "output_shape");
    const Tensor values = call[2].rank() == 0 ? filled(call.context(), {count}, call[2]) : call[2];
    expect_shape(values, {count}, "values");
    expect_default(call[3], values);

    const Shape shape = spelled_shape(call[1], "output_shape");
    call.output() = filled(call.context(), shape, call[3]);
    const Tensor flat = flat_positions(call.context(), given.reshaped({count, rank}), shape);
    const std::span<const std::int64_t> positions = flat.data<std::int64_t>();
    for (std::int64_t i = 1; validates_ && i < count; ++i) {
      FL_CHECK(positions[i - 1] < positions[i],
               "indices must be in row-major order, each once, but indices[{}] is {}", i,
               positions[i - 1] == positions[i] ? "repeated" : "out of order");
    }
    scatter_rows(Combine::kReplace, values, positions, call.output());
  }

 private:
  bool validates_;
};

enum class Rows : std::uint8_t { kCoordinates, kRowIds };

// Groups the entries by row, and gives each empty row one entry at its start. The outputs are the
// indices, the values, which rows were empty, and where each given entry went.
class FillEmptyRows : public Op {
 public:
  explicit FillEmptyRows(Rows rows) : is_ragged_(rows == Rows::kRowIds) {}

  Types infer(const OperandTypes& in) const override {
    const Dim rows = in[2].elements && !in[2].elements->empty() ? in[2].elements->front() : Dim();
    Type indices(DType::kInt64, is_ragged_ ? Dims(1) : Dims{Dim(), in[0].dim(1)});
    if (is_ragged_ || in[0].range.min >= 0) indices.range.min = 0;
    Type values = Type::vector(in[1].dtype);
    values.range = hull(in[1].range, in[3].range);
    return {indices, values, Type::vector(DType::kBool, as_size(rows)),
            non_negative(Type::vector(DType::kInt64, in[0].dim(0)))};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    const AxisMap::List list = map.given_list(map.label(Out(2), 0));
    map.convert(1, 1);
    if (is_ragged_) {
      map.ragged(list, In(1), In(0), AxisMap::Form::kRowIds);
      map.read_size(2, 0, list.rows);
    } else {
      map.sparse(list, In(0), In(1), In(2));
    }
    map.ragged(map.new_list(list.rows), Out(1), Out(0), AxisMap::Form::kRowIds);
  }

  void run(Call& call) const override {
    const Context& context = call.context();
    const Tensor indices = as_int64(call[0]);
    const Tensor& values = call[1];
    expect_rank(indices, is_ragged_ ? 1 : 2, "indices");
    expect_shape(values, {indices.dim(0)}, "values");
    expect_default(call[3], values);
    const std::int64_t rows = row_count(call[2]);
    const std::int64_t rank = is_ragged_ ? 1 : indices.dim(1);
    FL_CHECK(rank > 0, "indices must have a column of rows, but have shape {}", indices.shape());
    const std::int64_t* index = indices.data<std::int64_t>().data();

    // First each row's length, and then the place of its next entry.
    Tensor scratch = context.zeros(DType::kInt64, {rows});
    const std::span<std::int64_t> cursors = scratch.mutable_data<std::int64_t>();
    bool is_grouped = true;
    for (std::int64_t i = 0; i < values.size(); ++i) {
      const std::int64_t row = index[i * rank];
      FL_CHECK(row >= 0 && row < rows, "entry {} is in row {}, outside [0, {})", i, row, rows);
      is_grouped &= i == 0 || index[(i - 1) * rank] <= row;
      ++cursors[row];
    }
    bool* is_empty = call.allocate(2, DType::kBool, {rows}).mutable_data<bool>().data();
    std::int64_t total = 0;
    for (std::int64_t row = 0; row < rows; ++row) {
      is_empty[row] = cursors[row] == 0;
      total += std::max<std::int64_t>(std::exchange(cursors[row], total), 1);
    }
    const auto places =
        call.allocate(3, DType::kInt64, values.shape()).mutable_data<std::int64_t>();
    for (std::int64_t i = 0; i < values.size(); ++i) places[i] = cursors[index[i * rank]]++;
    if (is_grouped && total == values.size()) {
      call.output(0) = indices;
      call.output(1) = values;
      return;
    }

    call.output(0) = context.zeros(DType::kInt64, is_ragged_ ? Shape{total} : Shape{total, rank});
    std::int64_t* new_index = call.output(0).mutable_data<std::int64_t>().data();
    for (std::int64_t row = 0; row < rows; ++row) {
      if (is_empty[row]) new_index[cursors[row] * rank] = row;
    }
    scatter_rows(Combine::kReplace, indices, places, call.output(0));
    call.output(1) = filled(context, {total}, call[3]);
    scatter_rows(Combine::kReplace, values, places, call.output(1));
  }

 private:
  std::int64_t row_count(const Tensor& operand) const {
    FL_CHECK(is_ragged_ || (operand.rank() == 1 && operand.size() > 0),
             "the dense shape must be a vector that is not empty, but has shape {}",
             operand.shape());
    const std::int64_t rows =
        is_ragged_ ? scalar_int(operand, "nrows") : per_axis_ints(operand, "the dense shape")[0];
    FL_CHECK(rows >= 0, "the number of rows must not be negative, but is {}", rows);
    return rows;
  }

  bool is_ragged_;
};

const OpFamily kFillFamily{
    "sparse",
    {
        define<SparseToDense>("SparseToDense"_op, {.operands = {"sparse_indices", "output_shape",
                                                                "sparse_values", "default_value"}}),
        define<FillEmptyRows, Rows::kCoordinates>("SparseFillEmptyRows"_op,
                                                  {.operands = {{"indices", Needs::kMatrix},
                                                                {"values", Needs::kVector},
                                                                {"dense_shape", Needs::kVector},
                                                                "default_value"}}),
    }};
const OpFamily kRaggedFamily{
    "ragged",
    {define<FillEmptyRows, Rows::kRowIds>("RaggedFillEmptyRows"_op,
                                          {.operands = {{"value_rowids", Needs::kVector},
                                                        {"values", Needs::kVector},
                                                        {"nrows", Needs::kScalar},
                                                        "default_value"}})}};

}  // namespace
}  // namespace fuseline::ops

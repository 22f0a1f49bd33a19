#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/tensor_values.h"
#include "ops/array/strided_copy.h"
#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/ragged/row_splits.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// The row splits of items that are given by their rows.
Tensor splits_from_row_ids(const Context& context, const Tensor& row_ids, std::int64_t rows) {
  expect_rank(row_ids, 1, "row ids");
  Tensor result = context.zeros(DType::kInt64, {checked_sum(rows, 1)});
  const std::span<std::int64_t> splits = result.mutable_data<std::int64_t>();
  const Tensor ids = as_int64(row_ids);
  std::int64_t previous = 0;
  for (const std::int64_t row : ids.data<std::int64_t>()) {
    FL_CHECK(row >= previous && row < rows, "row ids must rise within [0, {}), but {} follows {}",
             rows, row, previous);
    ++splits[row + 1];
    previous = row;
  }
  std::partial_sum(splits.begin(), splits.end(), splits.begin());
  return result;
}

// Copies the part of each ragged row that fits into a dense tensor.
class RowWriter {
 public:
  RowWriter(const Context& context, std::span<const RowSplits> levels, const Tensor& values,
            Tensor& result)
      : levels_(levels),
        values_(values),
        result_(result),
        strides_(StridedView::of(result.shape()).strides),
        item_bytes_(element_bytes(values)),
        context_(context) {}

  // `row` of the ragged axis `level` goes to `place`, a flat position in the result.
  void write(int level, std::int64_t row, std::int64_t place) const {
    const std::int64_t first = levels_[level].begin(row);
    const std::int64_t count = std::min(levels_[level].length(row), result_.dim(level + 1));
    const std::int64_t stride = strides_[level + 1];
    if (level + 1 == std::ssize(levels_)) return write_values(first, count, place);
    for (std::int64_t i = 0; i < count; ++i) write(level + 1, first + i, place + i * stride);
  }

 private:
  void write_values(std::int64_t first, std::int64_t count, std::int64_t place) const {
    const int outer = static_cast<int>(levels_.size());
    if (std::equal(values_.shape().begin() + 1, values_.shape().end(),
                   result_.shape().begin() + outer + 1)) {
      const std::int64_t bytes = strides_[outer] * item_bytes_;
      std::memcpy(result_.mutable_bytes() + place * item_bytes_, values_.bytes() + first * bytes,
                  count * bytes);
      return;
    }
    // The values' own axes are cut or padded too.
    StridedView from = StridedView::of(values_.shape());
    from.narrow(0, first, count);
    for (int axis = 1; axis < values_.rank(); ++axis) {
      from.sizes[axis] = std::min(from.sizes[axis], result_.dim(outer + axis));
    }
    write_view(context_, read_view(context_, values_, from, from.sizes),
               {from.sizes, strides_.slice(outer, strides_.rank()), place}, result_);
  }

  std::span<const RowSplits> levels_;
  const Tensor& values_;
  Tensor& result_;
  Shape strides_;
  std::int64_t item_bytes_;
  const Context& context_;
};

// The operands are the shape, the values, the default value, and the partitions, outermost first.
// A size of -1 is as large as the rows need, and a scalar shape is -1 throughout.
class RaggedTensorToTensor : public Op {
 public:
  explicit RaggedTensorToTensor(AttrReader& attrs) {
    const auto kinds = attrs.get<Strings>("row_partition_types");
    has_row_count_ = !kinds.empty() && kinds[0] == "FIRST_DIM_SIZE";
    for (std::size_t i = has_row_count_ ? 1 : 0; i < kinds.size(); ++i) {
      FL_CHECK(kinds[i] == "ROW_SPLITS" || (kinds[i] == "VALUE_ROWIDS" && i > 0),
               "row partition {} cannot be of type {}", i, kinds[i]);
      is_row_ids_.push_back(kinds[i] == "VALUE_ROWIDS");
    }
    FL_CHECK(level_count() > 0 && level_count() < kMostAxes,
             "expected 1 to {} row partitions, found {}", kMostAxes - 1, level_count());
  }

  Types infer(const OperandTypes& in) const override {
    const Type& values = in[1];
    Type result(values.dtype);
    result.range = hull(values.range, in[2].range);
    if (values.rank() < 1) return only(result);
    Dims dims = joined(Dims(level_count() + 1), dims_between(values, 1, values.rank()));
    dims[0] = as_size(has_row_count_ ? single_element(in[3]) : in[3].dim(0) + -1);
    if (in[0].rank() != 0) {
      Dims asked = in[0].elements.value_or(Dims());
      if (asked.size() != dims.size()) asked = Dims(dims.size());
      for (std::size_t axis = 0; axis < dims.size(); ++axis) {
        if (!asked[axis].is(-1)) dims[axis] = as_size(asked[axis]);
      }
    }
    result.shape = std::move(dims);
    return only(result);
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    const AxisMap::List list = map.given_list(map.label(Out(), 0));
    map.convert(1);
    map.values(list, In(1));
    for (int i = 0; i < level_count(); ++i) {
      map.partition(list, In((has_row_count_ ? 4 : 3) + i),
                    is_row_ids_[i] ? AxisMap::Form::kRowIds : AxisMap::Form::kSplits);
    }
    if (level_count() > 1 || (in[0].rank() != 0 && !in[0].elements)) return map.mix_all();
    if (has_row_count_) map.read_size(3, 0, list.rows);
    const Dims asked = in[0].rank() == 0 ? Dims(2, -1) : *in[0].elements;
    for (int axis = 0; axis < std::ssize(asked); ++axis) {
      if (!asked[axis].is(-1)) map.read_size(0, axis, axis == 0 ? list.rows : AxisMap::kNoLabel);
      if (axis == 1 && as_size(asked[axis]).is_unknown())
        map.pad(Out(), {.axis = 1, .value_operand = 2});
    }
  }

  void run(Call& call) const override {
    const Tensor& values = call[1];
    expect_min_rank(values, 1, "values");
    const std::vector<RowSplits> levels = read_partitions(call);
    Shape shape{levels[0].rows()};
    for (const RowSplits& level : levels) shape.push_back(level.longest());
    shape.append(values.shape().slice(1, values.rank()));
    if (call[0].rank() > 0) {
      const Shape asked = per_axis_ints(call[0], shape.rank(), "shape");
      for (int axis = 0; axis < shape.rank(); ++axis) {
        if (asked[axis] != -1) shape[axis] = asked[axis];
      }
    }

    Tensor& result = call.output() = background(call.context(), call[2], values, shape);
    if (result.size() == 0 || values.size() == 0) return;
    const RowWriter writer(call.context(), levels, values, result);
    const std::int64_t row_size = result.size() / shape[0];
    for (std::int64_t row = 0; row < std::min(shape[0], levels[0].rows()); ++row) {
      writer.write(0, row, row * row_size);
    }
  }

 private:
  int level_count() const { return static_cast<int>(is_row_ids_.size()); }

  std::vector<RowSplits> read_partitions(const Call& call) const {
    const int first = has_row_count_ ? 4 : 3;
    std::int64_t rows = has_row_count_ ? single_int(call[3], "the row count") : call[3].size() - 1;
    FL_CHECK(rows >= 0, "the row count must not be negative, but is {}", rows);
    std::vector<RowSplits> levels;
    for (int i = 0; i < level_count(); ++i) {
      const Tensor& given = call[first + i];
      const bool is_innermost = i + 1 == level_count();
      const RowSplits& level = levels.emplace_back(
          is_row_ids_[i] ? splits_from_row_ids(call.context(), given, rows) : given,
          is_innermost ? call[1].dim(0) : IntRange().max);
      FL_CHECK(level.rows() == rows, "row partition {} must have {} rows, but has {}", i, rows,
               level.rows());
      rows = level.items();
    }
    return levels;
  }

  // The default value broadcast to the result's shape.
  static Tensor background(const Context& context, const Tensor& value, const Tensor& values,
                           const Shape& shape) {
    expect_dtype(value, values.dtype(), "default_value");
    FL_CHECK(value.rank() < values.rank(),
             "default_value of shape {} does not fit values of shape {}", value.shape(),
             values.shape());
    return value.size() == 1 ? filled(context, shape, value) : broadcast_to(context, value, shape);
  }

  bool has_row_count_;
  std::vector<bool> is_row_ids_;
};

const OpFamily kToTensorFamily{
    "ragged",
    {define<RaggedTensorToTensor>(
        "RaggedTensorToTensor"_op,
        {.operands = {"shape", "values", "default_value", variadic("row_partition_tensors")}})}};

}  // namespace
}  // namespace fuseline::ops

#include "ops/features/rows.h"

#include <algorithm>

#include "ops/axis_map.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// FeatureColumnPass puts these two in place of a cross's indices and dense shape. They run
// only if something is left that cannot take row limits.
class RowCoordinates final : public Op {
 public:
  Types infer(const OperandTypes& /*in*/) const override {
    Type indices(DType::kInt64, Dims{Dim(), 2});
    indices.range.min = 0;
    return {indices};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    const AxisMap::List list = map.given_list();
    map.partition(list, In(0), AxisMap::Form::kLimits);
    map.partition(list, Out(), AxisMap::Form::kRowIds);
  }

  void run(Call& call) const override {
    checked_limits(call[0], value_count(call[0]));
    call.output() = row_coordinates(call[0], call.context());
  }
};

class RowExtent final : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    Type extent = Type::vector(DType::kInt64, 2);
    extent.elements = Dims{in[0].dim(0), Dim()};
    extent.range.min = 0;
    return {extent};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    const AxisMap::List list = map.given_list();
    map.partition(list, In(0), AxisMap::Form::kLimits);
    map.dense_shape(list, Out());
  }

  void run(Call& call) const override {
    checked_limits(call[0], value_count(call[0]));
    call.output() = row_extent(call[0]);
  }
};

// What is left of reshapes to [rows, -1], which TensorFlow refuses when there are no rows.
class ExpectRows final : public Op {
 public:
  Types infer(const OperandTypes& /*in*/) const override { return {}; }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    for (int i = 0; i < in.size(); ++i) {
      map.label(In(i), 0);
      map.use(i, AxisMap::Use::kShape);
    }
    map.need_elements();
  }

  void run(Call& call) const override {
    for (int i = 0; i < call.size(); ++i) {
      FL_CHECK(call[i].rank() > 0 && call[i].dim(0) > 0,
               "the model cannot infer the width of a sparse feature in an empty batch");
    }
  }
};

const OpFamily kRowsFamily{
    "features",
    {define<RowCoordinates>("RowCoordinates"_op, {.operands = {"limits"}, .internal = true}),
     define<RowExtent>("RowExtent"_op, {.operands = {"limits"}, .internal = true}),
     define<ExpectRows>(
         "ExpectRows"_op,
         {.operands = {variadic("batches")}, .purity = Purity::kEffect, .internal = true})}};

}  // namespace

std::span<const std::int64_t> checked_limits(const Tensor& limits, std::int64_t values) {
  const auto ends = limits.data<std::int64_t>();
  FL_CHECK(limits.rank() == 1 && value_count(limits) == values && (ends.empty() || ends[0] >= 0) &&
               std::is_sorted(ends.begin(), ends.end()),
           "expected row limits that rise to {}, found {}", values, limits);
  return ends;
}

Tensor even_limits(std::int64_t rows, std::int64_t length, Context& context) {
  Tensor limits = context.allocate(DType::kInt64, {rows});
  std::int64_t limit = 0;
  for (std::int64_t& end : limits.mutable_data<std::int64_t>()) end = limit += length;
  return limits;
}

Tensor row_coordinates(const Tensor& limits, Context& context) {
  Tensor indices = context.allocate(DType::kInt64, {value_count(limits), 2});
  std::int64_t* out = indices.mutable_data<std::int64_t>().data();
  const std::int64_t* ends = limits.data<std::int64_t>().data();
  for (std::int64_t row = 0; row < limits.size(); ++row) {
    for (std::int64_t i = 0, length = ends[row] - row_start(ends, row); i < length; ++i) {
      *out++ = row;
      *out++ = i;
    }
  }
  return indices;
}

std::int64_t longest_row(const Tensor& limits) {
  const std::int64_t* ends = limits.data<std::int64_t>().data();
  std::int64_t longest = 0;
  for (std::int64_t row = 0; row < limits.size(); ++row) {
    longest = std::max(longest, ends[row] - row_start(ends, row));
  }
  return longest;
}

Tensor row_extent(const Tensor& limits) {
  return Tensor::vector({limits.size(), longest_row(limits)});
}

}  // namespace fuseline::ops

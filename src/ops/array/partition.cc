// Ops that sort elements into groups by their values, and put such groups together again.

#include <algorithm>
#include <cstring>

#include "core/tensor_values.h"
#include "ops/array/gather.h"
#include "ops/array/strided_copy.h"
#include "ops/axis_map.h"
#include "ops/deadline_checker.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/invoke.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// The coordinates of the elements that are true, or not zero.
class Where : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    const Type& condition = in[0];
    const bool all_hold = !is_floating(condition.dtype) && condition.range.min > 0;
    Type result(DType::kInt64, Dims{all_hold ? condition.element_count() : Dim(),
                                    condition.shape ? Dim(condition.rank()) : Dim()});
    result.range = positions_in(condition.shape ? Dim(0) : Dim());
    for (int axis = 0; axis < condition.rank(); ++axis) {
      result.range = hull(result.range, positions_in(condition.dim(axis)));
    }
    return only(result);
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    const AxisMap::List list = map.new_list(map.label(In(0), 0));
    map.partition(list, Out(), AxisMap::Form::kRowIds);
  }

  void run(Call& call) const override {
    expect_min_rank(call[0], 1, "condition");
    const Tensor condition = as_flags(call.context(), call[0]);
    const std::span<const bool> flags = condition.data<bool>();
    const int rank = condition.rank();
    const std::int64_t count = std::count(flags.begin(), flags.end(), true);
    // One spare row lets the loop write every position, and keep the row only where the flag is
    // set.
    Tensor rows = call.context().allocate(DType::kInt64, {count + 1, rank});
    if (count > 0) {
      std::int64_t* to = rows.mutable_data<std::int64_t>().data();
      const std::int64_t width = condition.shape().back();
      Ints outer(rank - 1);
      for (const bool* line = flags.data(); line != flags.data() + flags.size(); line += width) {
        for (std::int64_t i = 0; i < width; ++i) {
          for (int axis = 0; axis < rank - 1; ++axis) to[axis] = outer[axis];
          to[rank - 1] = i;
          to += line[i] ? rank : 0;
        }
        for (int axis = rank - 2; axis >= 0 && ++outer[axis] == condition.dim(axis); --axis) {
          outer[axis] = 0;
        }
      }
    }
    call.output() = rows.view(0, {count, rank});
  }

 private:
  static Tensor as_flags(Context& context, const Tensor& condition) {
    if (condition.dtype() == DType::kBool) return condition;
    if (is_complex(condition.dtype()))
      return invoke("NotEqual"_op, context, {condition, context.zeros(condition.dtype(), {})})[0];
    Tensor flags = context.allocate(DType::kBool, condition.shape());
    const std::vector<double> values = to_doubles(condition);
    std::transform(values.begin(), values.end(), flags.mutable_data<bool>().begin(),
                   [](double value) { return value != 0; });
    return flags;
  }
};

// The shape of the part of `data` that each element of `keys` stands for.
Shape item_shape(const Tensor& data, const Tensor& keys, std::string_view role) {
  FL_CHECK(data.rank() >= keys.rank() && data.shape().slice(0, keys.rank()) == keys.shape(),
           "the shape {} of data must start with the shape {} of {}", data.shape(), keys.shape(),
           role);
  return data.shape().slice(keys.rank(), data.rank());
}

std::optional<Dims> list_of_items(const Type& data, const Type& keys) {
  if (!keys.shape || data.rank() < keys.rank()) return std::nullopt;
  return joined(Dims(1), dims_between(data, keys.rank(), data.rank()));
}

class DynamicPartition : public Op {
 public:
  explicit DynamicPartition(AttrReader& attrs) : count_(output_count(attrs, "num_partitions", 1)) {}

  Types infer(const OperandTypes& in) const override {
    Types parts(count_, in[0].rearranged(list_of_items(in[0], in[1])));
    return parts;
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    for (int i = 0; i < count_; ++i) map.convert(0, i);
  }

  void run(Call& call) const override {
    const Tensor partitions = as_int64(call[1]);
    Shape shape = item_shape(call[0], partitions, "partitions");
    shape.insert(0, partitions.size());
    const Tensor items = call[0].reshaped(std::move(shape));
    std::vector<Ints> members(count_);
    std::int64_t position = 0;
    for (const std::int64_t part : partitions.data<std::int64_t>()) {
      FL_CHECK(part >= 0 && part < count_, "partitions[{}] = {} is outside [0, {})", position, part,
               count_);
      members[part].push_back(position++);
    }
    for (int part = 0; part < count_; ++part) {
      if (call.wants(part)) call.output(part) = take_rows(call.context(), items, members[part]);
    }
  }

 private:
  int count_;
};

// The operands are N tensors of indices and then N of data. Rows that no index names are zero.
class DynamicStitch : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    const int parts = in.size() / 2;
    Type result(in[parts].dtype);
    result.range = is_integer(result.dtype) ? IntRange{0, 0} : IntRange{};
    Dim rows = 0;
    for (int i = 0; i < parts; ++i) {
      result.range = hull(result.range, in[parts + i].range);
      if (!result.shape) result.shape = list_of_items(in[parts + i], in[i]);
      const std::optional<Ints> indices = in[i].ints();
      if (!indices) rows = Dim();
      if (!rows.is_known()) continue;
      for (const std::int64_t index : *indices) rows = std::max(rows.value(), index + 1);
    }
    if (result.shape) result.shape->front() = rows;
    return only(result);
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    for (int i = in.size() / 2; i < in.size(); ++i) map.convert(i);
  }

  void run(Call& call) const override {
    FL_CHECK(call.size() >= 2 && call.size() % 2 == 0,
             "expected as many data as indices, but found {} operands", call.size());
    const int parts = call.size() / 2;
    const DType dtype = call[parts].dtype();
    const Shape item = item_shape(call[parts], call[0], "indices");
    std::vector<Tensor> indices;
    std::int64_t rows = 0;
    DeadlineChecker deadline(call.context());
    for (int i = 0; i < parts; ++i) {
      deadline.step(call[i].size());
      expect_dtype(call[parts + i], dtype, "data");
      const Shape own = item_shape(call[parts + i], call[i], "indices");
      FL_CHECK(own == item, "all items must have one shape, but found {} and {}", item, own);
      for (const std::int64_t index :
           indices.emplace_back(as_int64(call[i])).data<std::int64_t>()) {
        FL_CHECK(index >= 0, "indices must not be negative, but found {}", index);
        rows = std::max(rows, checked_sum(index, 1));
      }
    }

    Shape shape = item;
    shape.insert(0, rows);
    Tensor& result = call.output() = call.context().zeros(dtype, std::move(shape));
    if (result.size() == 0) return;
    const std::int64_t bytes = item.element_count() * element_bytes(result);
    for (int i = 0; i < parts; ++i) {
      deadline.step(call[parts + i].size());
      const std::byte* from = call[parts + i].bytes();
      for (const std::int64_t index : indices[i].data<std::int64_t>()) {
        std::memcpy(result.mutable_bytes() + index * bytes, from, bytes);
        from += bytes;
      }
    }
  }
};

const OpFamily kPartitionFamily{
    "array",
    {
        define<Where>("Where"_op, {.operands = {"input"}}),
        define<DynamicPartition>("DynamicPartition"_op, {.operands = {"data", "partitions"}}),
        define<DynamicStitch>("DynamicStitch"_op,
                              {.operands = {variadic("indices"), variadic("data")},
                               .aliases = {"ParallelDynamicStitch"}}),
    }};

}  // namespace
}  // namespace fuseline::ops

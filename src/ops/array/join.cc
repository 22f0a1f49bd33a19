// Ops that join tensors along an axis.

#include <algorithm>

#include "ops/array/strided_copy.h"
#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// Lays operands [first, last) side by side in each of the output's `rows` rows.
void interleave(Call& call, int first, int last, std::int64_t rows) {
  Tensor& result = call.output();
  if (result.size() == 0) return;
  const std::int64_t item_bytes = element_bytes(result);
  const std::int64_t row_bytes = result.size() / rows * item_bytes;
  // Few enough rows at a time that the result stays in cache until every part has written to it.
  const std::int64_t block = std::max<std::int64_t>(16, 32768 / row_bytes);
  call.threads().parallel_for(rows, 0.1 * row_bytes, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; row += block) {
      std::byte* to = result.mutable_bytes() + row * row_bytes;
      for (int i = first; i < last; ++i) {
        const std::int64_t bytes = call[i].size() / rows * item_bytes;
        copy_runs(call[i].bytes() + row * bytes, bytes, to, row_bytes, std::min(block, end - row),
                  bytes);
        to += bytes;
      }
    }
  });
}

// What holds of operands [first, last) together, where their sizes must agree.
Type merged(const OperandTypes& in, int first, int last) {
  Type result = in[first].rearranged(in[first].shape);
  for (int i = first + 1; i < last; ++i) {
    result.range = hull(result.range, in[i].range);
    if (!result.shape) result.shape = in[i].shape;
    if (in[i].rank() != result.rank()) continue;
    for (int axis = 0; axis < result.rank(); ++axis) {
      (*result.shape)[axis] = merge(result.dim(axis), in[i].dim(axis));
    }
  }
  return result;
}

class Pack : public Op {
 public:
  explicit Pack(AttrReader& attrs) : axis_(attrs.get<std::int64_t>("axis", 0)) {}

  Types infer(const OperandTypes& in) const override {
    Type result = merged(in, 0, in.size());
    if (const std::optional<int> axis = known_axis(axis_, result.rank() + 1);
        axis && result.shape) {
      result.shape->insert(result.shape->begin() + *axis, in.size());
    } else {
      result.shape.reset();
    }
    return trace_elements(*this, in, 0, in.size(), only(result));
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    for (int i = 0; i < in.size(); ++i) {
      map.drop(Out(), In(i), Ints{axis_});
      map.copy(i);
    }
  }

  void run(Call& call) const override {
    const Tensor& front = call[0];
    for (int i = 1; i < call.size(); ++i) {
      FL_CHECK(call[i].dtype() == front.dtype() && call[i].shape() == front.shape(),
               "all values must be alike, but value 0 is {}{} and value {} is {}{}", front.dtype(),
               front.shape(), i, call[i].dtype(), call[i].shape());
    }
    const int axis = checked_axis(axis_, front.rank() + 1);
    Shape shape = front.shape();
    shape.insert(axis, call.size());
    if (call.size() == 1) {
      call.output() = call.take(0).reshaped(std::move(shape));
      return;
    }
    call.allocate(0, front.dtype(), std::move(shape));
    interleave(call, 0, call.size(), front.shape().element_count(0, axis));
  }

 private:
  std::int64_t axis_;
};

enum class AxisOperand : std::uint8_t { kFirst, kLast };

class Concat : public Op {
 public:
  explicit Concat(AxisOperand place) : first_(place == AxisOperand::kFirst ? 1 : 0) {}

  Types infer(const OperandTypes& in) const override {
    const int last = in.size() - 1 + first_;
    Type result = merged(in, first_, last);
    if (!result.shape) return only(result);
    const std::optional<int> axis =
        known_axis(in[first_ == 1 ? 0 : last].single_int(), result.rank());
    if (!axis) return only(result.rearranged(Dims(result.rank())));
    Dim total = 0;
    for (int i = first_; i < last; ++i) total = total + in[i].dim(*axis);
    (*result.shape)[*axis] = as_size(total);
    return trace_elements(*this, in, first_, last, only(result));
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    const int last = in.size() - 1 + first_;
    const int axis_operand = first_ == 1 ? 0 : last;
    map.use(axis_operand, AxisMap::Use::kAxes);
    map.allow_leading_axes();
    for (int i = first_; i < last; ++i) map.copy(i);
    const std::optional<int> axis =
        known_axis(in[axis_operand].single_int(), map.type(Out()).rank());
    if (!axis) return map.mix_all();
    bool are_alike = true;
    for (int i = first_; i < last; ++i) {
      map.keep_all_but(In(i), Out(), Ints{*axis});
      are_alike &= provably_equal(in[i].dim(*axis), in[first_].dim(*axis));
    }
    if (!are_alike) return;
    // As when attention's heads are joined along the batch.
    const AxisMap::Label label = map.new_label();
    for (int i = first_; i < last; ++i) map.mark(In(i), {label, *axis});
    map.mark(Out(), {.label = label, .axis = *axis, .outer = last - first_});
  }

  void run(Call& call) const override {
    FL_CHECK(call.size() >= 2, "expected an axis and at least one value");
    const int last = call.size() - 1 + first_;
    const Tensor& front = call[first_];
    const int axis = checked_axis(single_int(call[first_ == 1 ? 0 : last], "axis"), front.rank());
    Shape shape = front.shape();
    for (int i = first_ + 1; i < last; ++i) {
      const Tensor& part = call[i];
      bool fits = part.dtype() == front.dtype() && part.rank() == front.rank();
      for (int k = 0; fits && k < part.rank(); ++k) fits = k == axis || part.dim(k) == shape[k];
      FL_CHECK(fits, "values may differ only on axis {}, but value 0 is {}{} and value {} is {}{}",
               axis, front.dtype(), front.shape(), i - first_, part.dtype(), part.shape());
      shape[axis] = checked_sum(shape[axis], part.dim(axis));
    }
    call.allocate(0, front.dtype(), std::move(shape));
    interleave(call, first_, last, front.shape().element_count(0, axis));
  }

 private:
  int first_;  // The first value's place among the operands.
};

const OpFamily kJoinFamily{"array",
                           {
                               define<Pack>("Pack"_op, {.operands = {variadic("values")}}),
                               define<Concat, AxisOperand::kLast>(
                                   "ConcatV2"_op, {.operands = {variadic("values"), "axis"}}),
                               define<Concat, AxisOperand::kFirst>(
                                   "Concat"_op, {.operands = {"concat_dim", variadic("values")}}),
                           }};

}  // namespace
}  // namespace fuseline::ops

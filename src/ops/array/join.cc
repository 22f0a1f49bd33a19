// Ops that join tensors along an axis, and their inverses.

#include <algorithm>

#include "core/tensor_values.h"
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

class Unpack : public Op {
 public:
  explicit Unpack(AttrReader& attrs)
      : count_(output_count(attrs, "num", 0)), axis_(attrs.get<std::int64_t>("axis", 0)) {}

  Types infer(const OperandTypes& in) const override {
    std::optional<Dims> dims;
    if (const std::optional<int> axis = known_axis(axis_, in[0].rank())) {
      dims = in[0].shape;
      dims->erase(dims->begin() + *axis);
    }
    return trace_elements(*this, in, 0, 1, Types(count_, in[0].rearranged(dims)));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    for (int i = 0; i < count_; ++i) {
      map.drop(In(0), Out(i), Ints{axis_});
      map.copy(0, i);
    }
  }

  void run(Call& call) const override {
    const Tensor& value = call[0];
    const int axis = checked_axis(axis_, value.rank());
    FL_CHECK(value.dim(axis) == count_, "axis {} must have size {}, but the shape is {}", axis,
             count_, value.shape());
    Shape shape = value.shape();
    shape.erase(axis);
    StridedView view = StridedView::of(value.shape());
    view.sizes[axis] = 1;
    for (int i = 0; i < count_; ++i, view.offset += view.strides[axis]) {
      if (call.wants(i)) call.output(i) = read_view(call.context(), value, view, shape);
    }
  }

 private:
  int count_;
  std::int64_t axis_;
};

// The parts of `value` with these sizes on an axis.
Types part_types(const Type& value, std::optional<int> axis, const Dims& sizes) {
  Types parts;
  for (const Dim size : sizes) {
    std::optional<Dims> dims = value.shape;
    if (axis) (*dims)[*axis] = size;
    if (dims && !axis) dims = Dims(dims->size());
    parts.push_back(value.rearranged(dims));
  }
  return parts;
}

template <typename SizeOf>
void cut(Call& call, const Tensor& value, int axis, const SizeOf& size_of_part) {
  StridedView view = StridedView::of(value.shape());
  for (int i = 0; i < call.output_count(); ++i) {
    view.sizes[axis] = size_of_part(i);
    if (call.wants(i)) call.output(i) = read_view(call.context(), value, view, view.sizes);
    view.offset += view.sizes[axis] * view.strides[axis];
  }
}

class Split : public Op {
 public:
  explicit Split(AttrReader& attrs) : count_(output_count(attrs, "num_split", 1)) {}

  Types infer(const OperandTypes& in) const override {
    const std::optional<int> axis = known_axis(in[0].single_int(), in[1].rank());
    const Dim whole = axis ? in[1].dim(*axis) : Dim();
    const Dim size = exact_quotient(whole, count_);
    return trace_elements(*this, in, 1, 2, part_types(in[1], axis, Dims(count_, size)));
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.use(0, AxisMap::Use::kAxes);
    for (int i = 0; i < count_; ++i) map.copy(1, i);
    const std::optional<int> axis = known_axis(in[0].single_int(), in[1].rank());
    if (!axis) return;
    const AxisMap::Label label = map.new_label();
    map.mark(In(1), {.label = label, .axis = *axis, .outer = count_});
    for (int i = 0; i < count_; ++i) {
      map.keep_all_but(In(1), Out(i), Ints{*axis});
      map.mark(Out(i), {label, *axis});
    }
  }

  void run(Call& call) const override {
    const Tensor& value = call[1];
    const int axis = checked_axis(scalar_int(call[0], "axis"), value.rank());
    FL_CHECK(value.dim(axis) % count_ == 0, "axis {} of shape {} does not divide into {} parts",
             axis, value.shape(), count_);
    cut(call, value, axis, [size = value.dim(axis) / count_](int) { return size; });
  }

 private:
  int count_;
};

class SplitV : public Op {
 public:
  explicit SplitV(AttrReader& attrs) : count_(output_count(attrs, "num_split", 1)) {}

  Types infer(const OperandTypes& in) const override {
    const std::optional<int> axis = known_axis(in[2].single_int(), in[0].rank());
    Dims sizes = in[1].elements.value_or(Dims());
    if (const std::optional<Ints> known = in[1].ints()) sizes.assign(known->begin(), known->end());
    if (std::ssize(sizes) != count_) sizes = Dims(count_);

    const auto open = std::find(sizes.begin(), sizes.end(), Dim(-1));
    if (axis && open != sizes.end()) {
      *open = 0;
      Dim rest = in[0].dim(*axis);
      for (const Dim size : sizes) rest = rest + (size.is_known() ? Dim(-size.value()) : Dim());
      *open = rest;
    }
    std::transform(sizes.begin(), sizes.end(), sizes.begin(), as_size);
    return trace_elements(*this, in, 0, 1, part_types(in[0], axis, sizes));
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.use(2, AxisMap::Use::kAxes);
    for (int i = 0; i < count_; ++i) {
      map.keep_all_but(In(0), Out(i), in[2].ints());
      map.copy(0, i);
    }
  }

  void run(Call& call) const override {
    const Tensor& value = call[0];
    const int axis = checked_axis(single_int(call[2], "axis"), value.rank());
    expect_shape(call[1], {count_}, "size_splits");
    const Tensor given = as_int64(call[1]);
    const std::span<const std::int64_t> sizes = given.data<std::int64_t>();
    std::int64_t rest = value.dim(axis);
    int open_count = 0;
    bool fits = true;
    for (const std::int64_t size : sizes) {
      fits &= size >= -1 && size <= rest;
      open_count += size == -1 ? 1 : 0;
      if (size > 0) rest -= size;
    }
    FL_CHECK(fits && (open_count == 1 || (open_count == 0 && rest == 0)),
             "size_splits must add up to {}, with at most one -1, but is {}", value.dim(axis),
             given);
    cut(call, value, axis, [&](int i) { return sizes[i] == -1 ? rest : sizes[i]; });
  }

 private:
  int count_;
};

const OpFamily kJoinFamily{
    "array",
    {
        define<Pack>("Pack"_op, {.operands = {variadic("values")}}),
        define<Concat, AxisOperand::kLast>("ConcatV2"_op,
                                           {.operands = {variadic("values"), "axis"}}),
        define<Concat, AxisOperand::kFirst>("Concat"_op,
                                            {.operands = {"concat_dim", variadic("values")}}),
        define<Unpack>("Unpack"_op, {.operands = {"value"}}),
        define<Split>("Split"_op, {.operands = {{"split_dim", Needs::kScalar}, "value"}}),
        define<SplitV>("SplitV"_op,
                       {.operands = {"value", {"size_splits", Needs::kVector}, "split_dim"}}),
    }};

}  // namespace
}  // namespace fuseline::ops

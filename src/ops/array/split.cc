// Ops that cut a tensor into parts along an axis.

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

const OpFamily kSplitFamily{
    "array",
    {
        define<Unpack>("Unpack"_op, {.operands = {"value"}}),
        define<Split>("Split"_op, {.operands = {{"split_dim", Needs::kScalar}, "value"}}),
        define<SplitV>("SplitV"_op,
                       {.operands = {"value", {"size_splits", Needs::kVector}, "split_dim"}}),
    }};

}  // namespace
}  // namespace fuseline::ops

// Ops that read or check a tensor's shape.

#include <algorithm>

#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/math/broadcast.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// Shape, and ShapeN: one output for each operand.
class ShapeOf : public Op {
 public:
  explicit ShapeOf(AttrReader& attrs) : dtype_(index_dtype(attrs, "out_type")) {}

  Types infer(const OperandTypes& in) const override {
    Types results;
    for (int i = 0; i < in.size(); ++i) {
      const std::optional<Dims>& dims = in[i].shape;
      const Type sizes = non_negative(Type::vector(dtype_, dims ? Dim(in[i].rank()) : Dim()));
      const bool follows = dims && std::all_of(dims->begin(), dims->end(), [&](Dim size) {
                             return !size.is_known() || dtype_ == DType::kInt64 ||
                                    size.value() == static_cast<std::int32_t>(size.value());
                           });
      results.push_back(follows ? holding(sizes, *dims) : sizes);
    }
    return results;
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    for (int i = 0; i < in.size(); ++i) map.use(i, AxisMap::Use::kShape);
  }

  void run(Call& call) const override {
    for (int i = 0; i < call.size(); ++i) {
      call.output(i) = index_vector(call.context(), dtype_, call[i].shape().dims());
    }
  }

 private:
  DType dtype_;
};

class Size : public Op {
 public:
  explicit Size(AttrReader& attrs) : dtype_(index_dtype(attrs, "out_type")) {}

  Types infer(const OperandTypes& in) const override {
    Dim count = in[0].element_count();
    const bool overflows = count.is_known() && dtype_ == DType::kInt32 &&
                           count.value() != static_cast<std::int32_t>(count.value());
    if (overflows) count = Dim();
    return only(holding(non_negative(Type::scalar(dtype_)), {count}));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.use(0, AxisMap::Use::kShape);
  }

  void run(Call& call) const override {
    const std::int64_t count = call[0].size();
    call.output() = index_tensor(call.context(), dtype_, {}, {&count, 1});
  }

 private:
  DType dtype_;
};

class Rank : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    const Dim rank = in[0].shape ? Dim(in[0].rank()) : Dim();
    return only(holding(non_negative(Type::scalar(DType::kInt32)), {rank}));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.use(0, AxisMap::Use::kShape);
  }

  void run(Call& call) const override {
    call.output() = Tensor::scalar<std::int32_t>(call[0].rank());
  }
};

class EnsureShape : public Op {
 public:
  explicit EnsureShape(AttrReader& attrs) : shape_(attrs.get<PartialShape>("shape")) {}

  Types infer(const OperandTypes& in) const override {
    Type result = in[0];
    result.constant = {};
    if (!shape_) return only(result);
    Dims dims = *Type::declared(result.dtype, shape_).shape;
    if (result.rank() == static_cast<int>(dims.size())) {
      for (int axis = 0; axis < result.rank(); ++axis) {
        dims[axis] = merge(result.dim(axis), dims[axis]);
      }
    } else {
      result.elements.reset();
    }
    result.shape = std::move(dims);
    return only(result);
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.copy(0);
    if (!shape_) return map.keep_all(In(0), Out());
    for (int axis = 0; axis < std::ssize(*shape_); ++axis) {
      if ((*shape_)[axis] < 0) map.keep(In(0), axis, Out(), axis);
    }
  }

  void run(Call& call) const override {
    FL_CHECK(is_compatible(shape_, call[0].shape()), "expected shape {}, but found {}",
             fuseline::to_string(shape_), call[0].shape());
    call.output() = call.take(0);
  }

 private:
  PartialShape shape_;
};

// The shape that two shapes broadcast to.
class BroadcastArgs : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    const std::optional<Dims> dims = broadcast(in[0].spelled_shape(), in[1].spelled_shape());
    if (!dims) return only(Type::vector(in[0].dtype));
    const Type result = Type::vector(in[0].dtype, static_cast<std::int64_t>(dims->size()));
    // A size that is known only if the shapes agree says nothing: the op must stay to check them.
    const bool is_proved = in[0].elements && in[0].elements == in[1].elements;
    return only(is_proved ? holding(result, *dims) : result);
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    expect_rank(call[0], 1, "s0");
    expect_rank(call[1], 1, "s1");
    const Shape a = per_axis_ints(call[0], "s0");
    const Shape b = per_axis_ints(call[1], "s1");
    const std::optional<Shape> both = broadcast_shape(a, b);
    FL_CHECK(both, "shapes {} and {} do not broadcast", a, b);
    call.output() = index_vector(call.context(), call[0].dtype(), both->dims());
  }
};

const OpFamily kShapeFamily{
    "array",
    {
        define<ShapeOf>("Shape"_op, {.operands = {"input"}}),
        define<ShapeOf>("ShapeN"_op, {.operands = {variadic("input")}}),
        define<Size>("Size"_op, {.operands = {"input"}}),
        define<Rank>("Rank"_op, {.operands = {"input"}}),
        define<EnsureShape>("EnsureShape"_op, {.operands = {"input"}}),
        define<BroadcastArgs>("BroadcastArgs"_op, {.operands = {"s0", "s1"}}),
    }};

}  // namespace
}  // namespace fuseline::ops

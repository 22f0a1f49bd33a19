// Ops that make a tensor from a few numbers.

#include "core/tensor_values.h"
#include "core/visit.h"
#include "ops/array/range_length.h"
#include "ops/array/strided_copy.h"
#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/math/rounded.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/supported_dtypes.h"

namespace fuseline::ops {
namespace {

Type repeating(Type type, Dim element) {
  const Dim count = type.element_count();
  if (element.is_unknown() || !count.is_known() || count.value() > Type::kMostElements) return type;
  return holding(std::move(type), Dims(count.value(), element));
}

class Fill : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    return only(repeating(in[1].rearranged(in[0].spelled_shape()), single_element(in[1])));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override { map.spell_shape(0); }

  void run(Call& call) const override {
    FL_CHECK(call[0].rank() <= 1, "dims must be a vector, but has shape {}", call[0].shape());
    FL_CHECK(call[1].rank() <= 1 && call[1].size() == 1, "value must be a scalar, but has shape {}",
             call[1].shape());
    call.output() = filled(call.context(), per_axis_ints(call[0], "dims"), call[1]);
  }
};

// ZerosLike and OnesLike.
class FillLike : public Op {
 public:
  explicit FillLike(std::int64_t value) : value_(value) {}

  Types infer(const OperandTypes& in) const override {
    if (size_of(in[0].dtype) == 0) refuse_unsupported(in[0].dtype);
    Type result = in[0].layout();
    if (is_integer(result.dtype) || result.dtype == DType::kBool) result.range = {value_, value_};
    return only(repeating(result, value_));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(0), Out());
    map.use(0, AxisMap::Use::kShape);
  }

  void run(Call& call) const override {
    const Tensor& like = call[0];
    call.output() = value_ == 0 ? call.context().zeros(like.dtype(), like.shape())
                                : filled(call.context(), like.shape(),
                                         from_ints(like.dtype(), {}, {&value_, 1}));
  }

 private:
  std::int64_t value_;
};

class Range : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    expect_supported(Stepped{}, in[0].dtype);
    Type result = Type::vector(in[0].dtype);
    const Dim start = single_element(in[0]);
    const Dim limit = single_element(in[1]);
    const Dim delta = single_element(in[2]);
    if (!delta.is_known() || delta.is(0)) return only(result);

    const bool rises = delta.value() > 0;
    const IntRange from = in[0].range;
    const IntRange to = in[1].range;
    if (rises && to.max > from.min) result.range = {from.min, to.max - 1};
    if (!rises && to.min < from.max) result.range = {to.min + 1, from.max};
    if (start.is(0) && delta.is(1)) result.shape = Dims{as_size(limit)};
    if (!start.is_known() || !limit.is_known()) return only(result);
    if (rises ? start.value() > limit.value() : start.value() < limit.value()) return only(result);

    const std::int64_t count = range_length(start.value(), limit.value(), delta.value());
    result.shape = Dims{count};
    if (count > Type::kMostElements) return only(result);
    Dims elements;
    for (std::int64_t i = 0; i < count; ++i)
      elements.emplace_back(start.value() + i * delta.value());
    return only(holding(result, elements));
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    if (!single_element(in[0]).is(0) || !single_element(in[2]).is(1)) return;
    map.spell_shape(1);
    map.refer(Out(), {AxisMap::Form::kIndices, map.label(Out(), 0)});
  }

  void run(Call& call) const override {
    visit(Stepped{}, call[0].dtype(), [&]<typename T>() {
      const Widened<T> start = bound<T>(call[0], "start");
      const Widened<T> limit = bound<T>(call[1], "limit");
      const Widened<T> delta = bound<T>(call[2], "delta");
      const std::int64_t count = range_length<Widened<T>, T>(start, limit, delta);
      FL_CHECK(delta > 0 ? start <= limit : start >= limit,
               "steps of {} from the start {} never reach the limit {}", delta, start, limit);
      T* to = call.allocate(0, kDTypeOf<T>, {count}).template mutable_data<T>().data();
      for (std::int64_t i = 0; i < count; ++i) {
        to[i] = static_cast<T>(start + rounded<T>(rounded<T>(i) * delta));
      }
    });
  }

 private:
  using Stepped = JoinTypes<FloatTypes, IndexTypes>;

  template <typename T>
  static Widened<T> bound(const Tensor& tensor, std::string_view role) {
    FL_CHECK(tensor.rank() <= 1 && tensor.size() == 1, "{} must be a scalar, but has shape {}",
             role, tensor.shape());
    return as_wide(tensor.item<T>());
  }
};

class LinSpace : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    expect_supported(WideFloatTypes{}, in[0].dtype);
    return only(Type::vector(in[0].dtype, single_size(in[2])));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    expect_rank(call[0], 0, "start");
    expect_rank(call[1], 0, "stop");
    const std::int64_t count = scalar_int(call[2], "num");
    FL_CHECK(count > 0, "num must be positive, but is {}", count);
    visit(WideFloatTypes{}, call[0].dtype(), [&]<typename T>() {
      const T start = call[0].item<T>();
      const T stop = call[1].item<T>();
      T* to = call.allocate(0, kDTypeOf<T>, {count}).template mutable_data<T>().data();
      const T step = (stop - start) / static_cast<T>(count - 1);
      for (std::int64_t i = 1; i < count - 1; ++i) to[i] = start + step * static_cast<T>(i);
      to[count - 1] = stop;
      to[0] = start;
    });
  }
};

class OneHot : public Op {
 public:
  explicit OneHot(AttrReader& attrs) : axis_(attrs.get<std::int64_t>("axis", -1)) {
    FL_CHECK(axis_ >= -1, "attribute axis must not be below -1, but is {}", axis_);
  }

  Types infer(const OperandTypes& in) const override {
    Type result(in[2].dtype);
    result.range = hull(in[2].range, in[3].range);
    if (const std::optional<int> axis = known_axis(axis_, in[0].rank() + 1); axis && in[0].shape) {
      result.shape = in[0].shape;
      result.shape->insert(result.shape->begin() + *axis, single_size(in[1]));
    }
    return only(result);
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    if (!in[0].shape && axis_ != 0) return map.keep_all(In(0), Out());
    map.drop(Out(), In(0), Ints{axis_});
  }

  void run(Call& call) const override {
    const Tensor ids = as_int64(call[0]);
    const std::int64_t depth = scalar_int(call[1], "depth");
    const Tensor& on = call[2];
    FL_CHECK(depth >= 0, "depth must not be negative, but is {}", depth);
    expect_rank(on, 0, "on_value");
    expect_rank(call[3], 0, "off_value");
    expect_dtype(call[3], on.dtype(), "off_value");
    const int axis = checked_axis(axis_, ids.rank() + 1);
    Shape shape = ids.shape();
    shape.insert(axis, depth);

    Tensor result = filled(call.context(), std::move(shape), call[3]);
    const std::int64_t inner = ids.shape().element_count(axis, ids.rank());
    const std::int64_t* id = ids.data<std::int64_t>().data();
    visit_opaque(on.dtype(), [&]<typename Item>() {
      auto* to = reinterpret_cast<Item*>(result.mutable_bytes());
      const Item value = *reinterpret_cast<const Item*>(on.bytes());
      for (std::int64_t first = 0; first < ids.size(); first += inner) {
        for (std::int64_t i = 0; i < inner; ++i) {
          const std::int64_t hot = id[first + i];
          if (hot >= 0 && hot < depth) to[first * depth + hot * inner + i] = value;
        }
      }
    });
    call.output() = std::move(result);
  }

 private:
  std::int64_t axis_;
};

const OpFamily kFillFamily{
    "array",
    {
        define<Fill>("Fill"_op, {.operands = {{"dims", Needs::kAtMostVector},
                                              {"value", Needs::kAtMostVector}}}),
        define<FillLike, 0>("ZerosLike"_op, {.operands = {"x"}}),
        define<FillLike, 1>("OnesLike"_op, {.operands = {"x"}}),
        define<Range>("Range"_op, {.operands = {{"start", Needs::kAtMostVector},
                                                {"limit", Needs::kAtMostVector},
                                                {"delta", Needs::kAtMostVector}}}),
        define<LinSpace>("LinSpace"_op, {.operands = {"start", "stop", "num"}}),
        define<OneHot>("OneHot"_op, {.operands = {"indices",
                                                  {"depth", Needs::kScalar},
                                                  {"on_value", Needs::kScalar},
                                                  {"off_value", Needs::kScalar}}}),
    }};

}  // namespace
}  // namespace fuseline::ops

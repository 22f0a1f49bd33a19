#include <algorithm>
#include <cmath>

#include "core/complex.h"
#include "ops/array/strided_copy.h"
#include "ops/deadline_checker.h"
#include "ops/math/broadcast.h"
#include "ops/math/cast.h"
#include "ops/math/elementwise.h"
#include "ops/operand_checks.h"

namespace fuseline::ops {
namespace {

using F = kernels::FloatFunction;
using Rule = IntegerRule;
using Bools = TypeList<bool>;
using Ordered = JoinTypes<TypeList<float>, Numbers>;
using Comparable = JoinTypes<JoinTypes<Ordered, ComplexTypes>, TypeList<bool, std::string_view>>;

constexpr auto kEqual =
    binary(Comparable{}, [](auto x, auto y) { return x == y; }).with(F::kEqual).with(Rule::kEqual);
constexpr auto kNotEqual = binary(Comparable{}, [](auto x, auto y) { return x != y; })
                               .with(F::kNotEqual)
                               .with(Rule::kNotEqual);
constexpr auto kLess =
    binary(Ordered{}, [](auto x, auto y) { return x < y; }).with(F::kLess).with(Rule::kLess);
constexpr auto kLessEqual = binary(Ordered{}, [](auto x, auto y) { return x <= y; })
                                .with(F::kLessEqual)
                                .with(Rule::kLessEqual);
constexpr auto kGreater =
    binary(Ordered{}, [](auto x, auto y) { return x > y; }).with(F::kGreater).with(Rule::kGreater);
constexpr auto kGreaterEqual = binary(Ordered{}, [](auto x, auto y) { return x >= y; })
                                   .with(F::kGreaterEqual)
                                   .with(Rule::kGreaterEqual);

constexpr auto kNear = ternary(
    WideFloatTypes{}, [](auto x, auto y, auto tolerance) { return std::abs(x - y) < tolerance; });

constexpr auto kAnd = binary(Bools{}, [](bool x, bool y) { return x && y; }).with(Rule::kMinimum);
constexpr auto kOr = binary(Bools{}, [](bool x, bool y) { return x || y; }).with(Rule::kMaximum);
constexpr auto kNot = unary(Bools{}, [](bool x) { return !x; }).with(Rule::kNot);

// Whether operands of these types broadcast in every run.
bool surely_broadcast(const Type& a, const Type& b) {
  if (a.rank() == 0 || b.rank() == 0) return true;
  if (!a.shape || !b.shape) return false;
  for (int axis = -1; -axis <= a.rank() && -axis <= b.rank(); --axis) {
    const Dim x = a.dim(axis);
    const Dim y = b.dim(axis);
    if (!provably_equal(x, y) && !x.is(1) && !y.is(1)) return false;
  }
  return true;
}

bool has_long_text(const Tensor& tensor) {
  constexpr std::size_t kLong = 4096;
  if (tensor.dtype() != DType::kString) return false;
  const auto texts = tensor.data<std::string_view>();
  return std::any_of(texts.begin(), texts.end(),
                     [](std::string_view text) { return text.size() > kLong; });
}

// Unless they are an error, shapes that do not broadcast give the scalar "not equal".
class Equality final : public ElementwiseOp {
 public:
  Equality(AttrReader& attrs, const ElementFunction* function)
      : ElementwiseOp(function),
        refuses_misfits_(attrs.get<bool>("incompatible_shape_error", true)) {}

  Types infer(const OperandTypes& in) const override {
    Types out = ElementwiseOp::infer(in);
    if (refuses_misfits_ || surely_broadcast(in[0], in[1])) return out;
    return {Type(DType::kBool)};
  }

  void run(Call& call) const override {
    if (!refuses_misfits_ && !broadcast_shape(call[0].shape(), call[1].shape())) {
      call.output() = Tensor::scalar(function().rule == Rule::kNotEqual);
    } else if (has_long_text(call[1]) && has_long_text(call[0])) {
      compare_long_texts(call);
    } else {
      ElementwiseOp::run(call);
    }
  }

 private:
  // The elementwise loops do not watch the deadline.
  void compare_long_texts(Call& call) const {
    const Shape shape = Broadcast(std::array{&call[0], &call[1]}).shape();
    const Tensor x = broadcast_to(call.context(), call[0], shape);
    const Tensor y = broadcast_to(call.context(), call[1], shape);
    const auto out = call.allocate(0, DType::kBool, shape).mutable_data<bool>();
    DeadlineChecker deadline(call.context());
    for (std::size_t i = 0; i < out.size(); ++i) {
      const std::string_view text = x.data<std::string_view>()[i];
      deadline.step(text.size());
      out[i] = (text == y.data<std::string_view>()[i]) == (function().rule == Rule::kEqual);
    }
  }

  bool refuses_misfits_;
};

class ApproximateEqual final : public ElementwiseOp {
 public:
  explicit ApproximateEqual(AttrReader& attrs)
      : ElementwiseOp(&kNear), tolerance_(Tensor::scalar(attrs.get<float>("tolerance", 1e-5F))) {}

  void run(Call& call) const override {
    expect_shape(call[1], call[0].shape(), "y");
    const Tensor tolerance = cast(call.context(), tolerance_, call[0].dtype());
    run_on(call, std::array{&call[0], &call[1], &tolerance});
  }

 private:
  Tensor tolerance_;
};

const OpFamily kComparisonsFamily{
    "math",
    {
        define<ApproximateEqual>("ApproximateEqual"_op, {.operands = {"x", "y"}}),
        define_elementwise<kEqual, Equality>("Equal"_op, kCommutative),
        define_elementwise<kGreater>("Greater"_op),
        define_elementwise<kGreaterEqual>("GreaterEqual"_op),
        define_elementwise<kLess>("Less"_op),
        define_elementwise<kLessEqual>("LessEqual"_op),
        define_elementwise<kAnd>("LogicalAnd"_op, kCommutative),
        define_elementwise<kNot>("LogicalNot"_op),
        define_elementwise<kOr>("LogicalOr"_op, kCommutative),
        define_elementwise<kNotEqual, Equality>("NotEqual"_op, kCommutative),
    }};

}  // namespace
}  // namespace fuseline::ops

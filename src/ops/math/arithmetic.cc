#include "ops/math/arithmetic.h"

#include <cmath>
#include <cstring>
#include <functional>

#include "core/complex.h"
#include "ops/array/strided_copy.h"
#include "ops/math/broadcast.h"
#include "ops/math/cast.h"
#include "ops/math/rounded.h"
#include "ops/operand_checks.h"
#include "ops/strings/text.h"

namespace fuseline::ops {

using F = kernels::FloatFunction;
using Rule = IntegerRule;
using NumbersOrComplex = JoinTypes<Numbers, ComplexTypes>;

constexpr ElementFunction kAddition =
    binary(NumbersOrComplex{}, [](auto x, auto y) { return x + y; }).with(F::kAdd).with(Rule::kAdd);

namespace {

// The lowest integer over -1 wraps here, where the processor would trap.
template <typename T>
T truncate_div(T x, T y) {
  if constexpr (is_floating(kDTypeOf<T>)) {
    return static_cast<T>(std::trunc(rounded<T>(as_wide(x) / as_wide(y))));
  } else {
    FL_CHECK(y != 0, "integer division by zero");
    return std::is_signed_v<T> && y + 1 == 0 ? 0 - x : x / y;
  }
}

template <typename T>
T truncate_mod(T x, T y) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fmod(x, y);
  } else {
    return x - truncate_div(x, y) * y;
  }
}

template <typename T>
bool signs_differ(T x, T y) {
  if constexpr (std::is_signed_v<T>) return (x < 0) != (y < 0);
  return false;
}

template <typename T>
T floor_div(T x, T y) {
  if constexpr (is_floating(kDTypeOf<T>)) {
    return static_cast<T>(std::floor(rounded<T>(as_wide(x) / as_wide(y))));
  } else {
    const T quotient = truncate_div(x, y);
    return quotient * y != x && signs_differ(x, y) ? quotient - 1 : quotient;
  }
}

template <typename T>
T floor_mod(T x, T y) {
  const T rest = truncate_mod(x, y);
  return rest != 0 && signs_differ(rest, y) ? rest + y : rest;
}

template <typename T>
T power(T base, T exponent) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::pow(base, exponent);
  } else {
    FL_CHECK(exponent >= 0, "integers to negative integer powers are not allowed, found {}",
             exponent);
    T result = 1;
    for (; exponent > 0; exponent /= 2, base *= base) result *= exponent % 2 == 1 ? base : 1;
    return result;
  }
}

// std::pow goes by way of the logarithm, which 0 lacks.
template <typename T>
T complex_power(T base, T exponent) {
  if (base != T() || exponent.real() < 0) return std::pow(base, exponent);
  return exponent == T() ? 1 : 0;
}

// Rounded quotients need a loop for each float: 1 / 0.1 reaches 10 in float32, but not in double.
using FloatsAndNumbers = JoinTypes<FloatTypes, Integers>;

constexpr auto kSub =
    binary(NumbersOrComplex{}, [](auto x, auto y) { return x - y; }).with(F::kSub).with(Rule::kSub);
constexpr auto kMul =
    binary(NumbersOrComplex{}, [](auto x, auto y) { return x * y; }).with(F::kMul).with(Rule::kMul);
constexpr auto kDiv = binary(Numbers{},
                             []<typename T>(T x, T y) {
                               if constexpr (std::is_floating_point_v<T>) return x / y;
                               return truncate_div(x, y);
                             })
                          .with_complex(binary(ComplexTypes{}, std::divides()))
                          .with(F::kDiv)
                          .with(Rule::kTruncateDiv);
constexpr auto kTruncateDiv = binary(FloatsAndNumbers{}, [](auto x, auto y) {
                                return truncate_div(x, y);
                              }).with(Rule::kTruncateDiv);
constexpr auto kTruncateMod =
    binary(Numbers{}, [](auto x, auto y) { return truncate_mod(x, y); }).with(Rule::kTruncateMod);
constexpr auto kFloorDiv = binary(FloatsAndNumbers{}, [](auto x, auto y) {
                             return floor_div(x, y);
                           }).with(Rule::kFloorDiv);
constexpr auto kFloorMod =
    binary(Numbers{}, [](auto x, auto y) { return floor_mod(x, y); }).with(Rule::kFloorMod);
constexpr auto kPow =
    binary(SignedNumbers{}, [](auto x, auto y) { return power(x, y); })
        .with_complex(binary(ComplexTypes{}, [](auto x, auto y) { return complex_power(x, y); }))
        .with(F::kPow);
constexpr auto kMaximum = binary(Numbers{}, [](auto x, auto y) { return larger(x, y); })
                              .with(F::kMaximum)
                              .with(Rule::kMaximum);
constexpr auto kMinimum = binary(Numbers{}, [](auto x, auto y) { return smaller(x, y); })
                              .with(F::kMinimum)
                              .with(Rule::kMinimum);
constexpr auto kSquaredDifference =
    binary(SignedNumbers{}, [](auto x, auto y) { return (x - y) * (x - y); })
        .with_complex(
            binary(ComplexTypes{}, []<typename T>(T x, T y) { return T(std::norm(x - y)); }))
        .with(F::kSquaredDifference);
constexpr auto kClip =
    ternary(Numbers{}, [](auto x, auto low, auto high) { return larger(smaller(x, high), low); })
        .with(F::kClip)
        .with(Rule::kClip);

constexpr auto kDivNoNan = binary(JoinTypes<Doubles, ComplexTypes>{}, []<typename T>(T x, T y) {
                             return y == T() ? T() : x / y;
                           }).with(F::kDivNoNan);
constexpr auto kMulNoNan =
    binary(Doubles{}, [](double x, double y) { return y == 0 ? 0 : x * y; }).with(F::kMulNoNan);
constexpr auto kXdivy = binary(Doubles{}, [](double x, double y) { return x == 0 ? 0 : x / y; });
constexpr auto kXlogy =
    binary(Doubles{}, [](double x, double y) { return x == 0 ? 0 : x * std::log(y); });
constexpr auto kXlog1py =
    binary(Doubles{}, [](double x, double y) { return x == 0 ? 0 : x * std::log1p(y); });
constexpr auto kAtan2 = binary(Doubles{}, [](double y, double x) { return std::atan2(y, x); });

// Adds numbers, and joins strings.
class Add final : public ElementwiseOp {
 public:
  Add() : ElementwiseOp(&kAddition) {}

  Types infer(const OperandTypes& in) const override {
    if (in[0].dtype != DType::kString) return ElementwiseOp::infer(in);
    return {Type(DType::kString, broadcast(in[0].shape, in[1].shape))};
  }

  void run(Call& call) const override {
    if (call[0].dtype() != DType::kString) return ElementwiseOp::run(call);
    expect_dtype(call[1], DType::kString, "y");
    const Shape shape = Broadcast(std::array{&call[0], &call[1]}).shape();
    const Tensor heads = broadcast_to(call.context(), call[0], shape);
    const Tensor tails = broadcast_to(call.context(), call[1], shape);
    const auto out = call.allocate(0, DType::kString, shape).mutable_data<std::string_view>();
    DeadlineChecker deadline(call.context());
    for (std::size_t i = 0; i < out.size(); ++i) {
      const std::array parts{heads.data<std::string_view>()[i], tails.data<std::string_view>()[i]};
      out[i] = join_text(parts, "", call.context(), deadline);
    }
  }
};

class AddN final : public ElementwiseOp {
 public:
  AddN() : ElementwiseOp(&kAddition) {}

  Types infer(const OperandTypes& in) const override {
    working_dtype(in[0].dtype);
    Type sum = in[0].layout();
    if (in.size() == 1) infer_integer_facts(Rule::kSame, in[0], in[0], in[0], sum);
    for (int k = 1; k < in.size(); ++k) {
      Type next = sum.rank() < 0 ? in[k].layout().with_dtype(sum.dtype) : sum.layout();
      for (int axis = 0; axis < next.rank() && next.rank() == in[k].rank(); ++axis) {
        (*next.shape)[axis] = merge(next.dim(axis), in[k].dim(axis));
      }
      infer_integer_facts(Rule::kAdd, k == 1 ? in[0] : sum, in[k], in[k], next);
      sum = next;
    }
    return {sum};
  }

  void run(Call& call) const override {
    const DType dtype = call[0].dtype();
    for (int k = 1; k < call.size(); ++k) {
      expect_dtype(call[k], dtype, "each term");
      expect_shape(call[k], call[0].shape(), "each term");
    }
    const DType working = working_dtype(dtype);
    Tensor sum = cast(call.context(), call[0], working);
    for (int k = 1; k < call.size(); ++k) {
      call.context().check_deadline();
      const Tensor term = cast(call.context(), call[k], working);
      const Broadcast walk(std::array<const Tensor*, 2>{&sum, &term});
      Tensor next = k == 1 ? call.context().allocate(working, sum.shape()) : sum;
      walk.apply(kernel_for(working), next, call.threads(), 0.25);
      sum = std::move(next);
    }
    call.output() = cast(call.context(), sum, dtype);
  }
};

class ClipByValue final : public ElementwiseOp {
 public:
  using ElementwiseOp::ElementwiseOp;

  void run(Call& call) const override {
    for (const int k : {1, 2}) {
      FL_CHECK(call[k].rank() == 0 || call[k].shape() == call[0].shape(),
               "expected bounds that are scalars or of shape {}, found {}", call[0].shape(),
               call[k].shape());
    }
    ElementwiseOp::run(call);
  }
};

const OpFamily kArithmeticFamily{
    "math",
    {
        // Joining strings does not commute, so a rule that swaps operands must check the dtype.
        define<Add>(
            "AddV2"_op,
            {.operands = {"x", "y"}, .aliases = {"Add"}, .commutative = true, .elementwise = true}),
        define<AddN>("AddN"_op, {.operands = {variadic("inputs")}, .aliases = {"AccumulateNV2"}}),
        define_elementwise<kAtan2>("Atan2"_op, {.operands = {"y", "x"}}),
        define_elementwise<kClip, ClipByValue>(
            "ClipByValue"_op, {.operands = {"t", "clip_value_min", "clip_value_max"}}),
        define_elementwise<kDivNoNan>("DivNoNan"_op),
        define_elementwise<kFloorDiv>("FloorDiv"_op),
        define_elementwise<kFloorMod>("FloorMod"_op),
        define_elementwise<kMaximum>("Maximum"_op, kCommutative),
        define_elementwise<kMinimum>("Minimum"_op, kCommutative),
        define_elementwise<kMul>("Mul"_op, kCommutative),
        define_elementwise<kMulNoNan>("MulNoNan"_op),
        define_elementwise<kPow>("Pow"_op),
        define_elementwise<kDiv>("RealDiv"_op, {.aliases = {"Div"}}),
        define_elementwise<kSquaredDifference>("SquaredDifference"_op, kCommutative),
        define_elementwise<kSub>("Sub"_op),
        define_elementwise<kTruncateDiv>("TruncateDiv"_op),
        define_elementwise<kTruncateMod>("TruncateMod"_op, {.aliases = {"Mod"}}),
        define_elementwise<kXdivy>("Xdivy"_op),
        define_elementwise<kXlog1py>("Xlog1py"_op),
        define_elementwise<kXlogy>("Xlogy"_op),
    }};

}  // namespace
}  // namespace fuseline::ops

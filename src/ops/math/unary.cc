#include <cmath>
#include <limits>
#include <numbers>

#include "core/complex.h"
#include "ops/math/complex_kernel.h"
#include "ops/math/elementwise.h"

namespace fuseline::ops {
namespace {

using F = kernels::FloatFunction;
using Rule = IntegerRule;

// Shifts x up by the recurrence until the asymptotic series is exact to double precision.
double digamma(double x) {
  if (x <= 0) {
    if (x == std::floor(x)) return std::numeric_limits<double>::quiet_NaN();
    return digamma(1 - x) - std::numbers::pi / std::tan(std::numbers::pi * (x - std::floor(x)));
  }
  double shifted = 0;
  while (x < 16) {
    shifted += 1 / x;
    x += 1;
  }
  const double r = 1 / (x * x);
  const double series = r * (1. / 12 - r * (1. / 120 - r * (1. / 252 - r * (1. / 240 - r / 132))));
  return std::log(x) - 0.5 / x - series - shifted;
}

// The normal quantile, by Newton's method on the logarithm of the tail, which is concave: from a
// start beyond the root, each step stays on that side and comes closer.
double ndtri(double p) {
  if (p > 0.5) return -ndtri(1 - p);
  if (p <= 0) return p == 0 ? -HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
  if (p == 0.5) return 0;
  double x = -std::sqrt(-2 * std::log(2 * p));
  for (int step = 0; step < 8; ++step) {
    const double tail = std::erfc(-x / std::numbers::sqrt2) / 2;
    x -= std::log(tail / p) * tail * std::sqrt(2 * std::numbers::pi) * std::exp(x * x / 2);
  }
  return x;
}

// exp(-|x|) I0(x), of which Kaiser windows are made. Both series have only positive terms, and the
// asymptotic one's reach double precision before they grow again.
double scaled_bessel_i0(double x) {
  x = std::abs(x);
  const bool is_small = x < 20;
  double sum = 1;
  double term = 1;
  for (int k = 1; term > sum * std::numeric_limits<double>::epsilon(); ++k) {
    term *= is_small ? x * x / (4 * k * k) : (2 * k - 1) * (2 * k - 1) / (8 * k * x);
    sum += term;
  }
  return is_small ? sum * std::exp(-x) : sum / std::sqrt(2 * std::numbers::pi) / std::sqrt(x);
}

constexpr auto kAbs = unary(SignedNumbers{}, [](auto x) { return x <= 0 ? 0 - x : x; })
                          .with(F::kAbs)
                          .with(Rule::kAbs);
constexpr auto kNeg = unary(JoinTypes<SignedNumbers, ComplexTypes>{}, [](auto x) { return -x; })
                          .with(F::kNeg)
                          .with(Rule::kNeg);
constexpr auto kSign =
    unary(SignedNumbers{}, [](auto x) { return x > 0 ? 1 : (x < 0 ? -1 : x); })
        .with_complex(
            unary(ComplexTypes{}, []<typename T>(T z) { return z == T() ? z : z / std::abs(z); }))
        .with(F::kSign)
        .with(Rule::kSign);
constexpr auto kSquare =
    unary(JoinTypes<Numbers, ComplexTypes>{}, [](auto x) { return x * x; }).with(F::kSquare);
constexpr auto kRound = unary(SignedNumbers{},
                              []<typename T>(T x) {
                                if constexpr (std::is_floating_point_v<T>) return std::nearbyint(x);
                                return x;
                              })
                            .with(F::kRound)
                            .with(Rule::kSame);

// A function of doubles, written as an expression in x.
#define FL_REAL(expression) unary(Doubles{}, [](double x) { return expression; })
// The same, of complex numbers too.
#define FL_ANALYTIC(expression) \
  unary(JoinTypes<Doubles, ComplexTypes>{}, []<typename T>(T x) { return expression; })

constexpr auto kFloor = FL_REAL(std::floor(x)).with(F::kFloor);
constexpr auto kCeil = FL_REAL(std::ceil(x)).with(F::kCeil);
constexpr auto kSqrt = FL_ANALYTIC(std::sqrt(x)).with(F::kSqrt);
constexpr auto kRsqrt = FL_ANALYTIC(T(1) / std::sqrt(x)).with(F::kRsqrt);
constexpr auto kReciprocal = FL_ANALYTIC(T(1) / x).with(F::kReciprocal);
constexpr auto kExp =
    with_complex_kernel<kernels::complex_exponentials>(FL_ANALYTIC(std::exp(x))).with(F::kExp);
constexpr auto kExpm1 = FL_REAL(std::expm1(x)).with(F::kExpm1);
constexpr auto kLog = FL_ANALYTIC(std::log(x)).with(F::kLog);
constexpr auto kLog1p = FL_REAL(std::log1p(x)).with(F::kLog1p);
constexpr auto kTanh = FL_ANALYTIC(std::tanh(x)).with(F::kTanh);
constexpr auto kSigmoid = FL_REAL(1 / (1 + std::exp(-x))).with(F::kSigmoid);
constexpr auto kErf = FL_REAL(std::erf(x)).with(F::kErf);
constexpr auto kErfc = FL_REAL(std::erfc(x)).with(F::kErfc);
constexpr auto kSin = FL_ANALYTIC(std::sin(x));
constexpr auto kCos = FL_ANALYTIC(std::cos(x));
constexpr auto kTan = FL_REAL(std::tan(x));
constexpr auto kAsin = FL_REAL(std::asin(x));
constexpr auto kAcos = FL_REAL(std::acos(x));
constexpr auto kAtan = FL_REAL(std::atan(x));
constexpr auto kSinh = FL_REAL(std::sinh(x));
constexpr auto kCosh = FL_REAL(std::cosh(x));
constexpr auto kAsinh = FL_REAL(std::asinh(x));
constexpr auto kAcosh = FL_REAL(std::acosh(x));
constexpr auto kAtanh = FL_REAL(std::atanh(x));
constexpr auto kDigamma = FL_REAL(digamma(x));
constexpr auto kNdtri = FL_REAL(ndtri(x));
constexpr auto kErfinv = FL_REAL(ndtri((x + 1) / 2) / std::numbers::sqrt2);
constexpr auto kBesselI0e = FL_REAL(scaled_bessel_i0(x));
constexpr auto kIsNan = FL_REAL(std::isnan(x));
constexpr auto kIsInf = FL_REAL(std::isinf(x));
constexpr auto kIsFinite = FL_REAL(std::isfinite(x));

#undef FL_ANALYTIC
#undef FL_REAL

// std::lgamma writes to a global.
constexpr auto kLgamma = unary(Doubles{}, [](double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
});

const OpFamily kUnaryFamily{
    "math",
    {
        define_elementwise<kAbs>("Abs"_op),
        define_elementwise<kAcos>("Acos"_op),
        define_elementwise<kAcosh>("Acosh"_op),
        define_elementwise<kAsin>("Asin"_op),
        define_elementwise<kAsinh>("Asinh"_op),
        define_elementwise<kAtan>("Atan"_op),
        define_elementwise<kAtanh>("Atanh"_op),
        define_elementwise<kBesselI0e>("BesselI0e"_op),
        define_elementwise<kCeil>("Ceil"_op),
        define_elementwise<kCos>("Cos"_op),
        define_elementwise<kCosh>("Cosh"_op),
        define_elementwise<kDigamma>("Digamma"_op),
        define_elementwise<kErf>("Erf"_op),
        define_elementwise<kErfc>("Erfc"_op),
        define_elementwise<kErfinv>("Erfinv"_op),
        define_elementwise<kExp>("Exp"_op),
        define_elementwise<kExpm1>("Expm1"_op),
        define_elementwise<kFloor>("Floor"_op),
        define_elementwise<kIsFinite>("IsFinite"_op),
        define_elementwise<kIsInf>("IsInf"_op),
        define_elementwise<kIsNan>("IsNan"_op),
        define_elementwise<kLgamma>("Lgamma"_op),
        define_elementwise<kLog>("Log"_op),
        define_elementwise<kLog1p>("Log1p"_op),
        define_elementwise<kNdtri>("Ndtri"_op),
        define_elementwise<kNeg>("Neg"_op),
        define_elementwise<kReciprocal>("Reciprocal"_op, {.aliases = {"Inv"}}),
        define_elementwise<kRound>("Round"_op, {.aliases = {"Rint"}}),
        define_elementwise<kRsqrt>("Rsqrt"_op),
        define_elementwise<kSigmoid>("Sigmoid"_op),
        define_elementwise<kSign>("Sign"_op),
        define_elementwise<kSin>("Sin"_op),
        define_elementwise<kSinh>("Sinh"_op),
        define_elementwise<kSqrt>("Sqrt"_op),
        define_elementwise<kSquare>("Square"_op),
        define_elementwise<kTan>("Tan"_op),
        define_elementwise<kTanh>("Tanh"_op),
    }};

}  // namespace
}  // namespace fuseline::ops

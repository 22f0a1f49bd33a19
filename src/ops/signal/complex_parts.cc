// Making complex numbers, and taking them apart. Their arithmetic is with that of the real ones.

#include <cmath>

#include "core/complex.h"
#include "ops/math/elementwise.h"

namespace fuseline::ops {
namespace {

// No float32's square overflows a double, so these need none of hypot()'s slow care.
float magnitude_of(std::complex<float> z) {
  if (std::isinf(z.real()) || std::isinf(z.imag())) return HUGE_VALF;
  const std::complex<double> wide(z);
  return static_cast<float>(std::sqrt(wide.real() * wide.real() + wide.imag() * wide.imag()));
}
double magnitude_of(std::complex<double> z) { return std::abs(z); }

template <typename Function>
constexpr ElementFunction real_valued(Function /*function*/) {
  ElementFunction made{.operands = 1, .result_dtype = part_dtype};
  made.loops[static_cast<int>(DType::kComplex64)] =
      &plain_loop<float, Function, std::complex<float>, 0>;
  made.loops[static_cast<int>(DType::kComplex128)] =
      &plain_loop<double, Function, std::complex<double>, 0>;
  return made;
}

constexpr auto kRealPart = real_valued([](auto z) { return z.real(); });
constexpr auto kImaginaryPart = real_valued([](auto z) { return z.imag(); });
constexpr auto kMagnitude = real_valued([](auto z) { return magnitude_of(z); });
constexpr auto kPhase = real_valued([](auto z) { return std::arg(z); });
constexpr auto kConjugate = unary(ComplexTypes{}, [](auto z) { return std::conj(z); });

struct FromParts {
  template <typename T>
  std::complex<T> operator()(T real, T imaginary) const {
    return {real, imaginary};
  }
};

constexpr ElementFunction kFromParts = [] {
  ElementFunction made{.operands = 2, .result_dtype = complex_dtype};
  made.loops[static_cast<int>(DType::kFloat32)] =
      &plain_loop<std::complex<float>, FromParts, float, 0, 1>;
  made.loops[static_cast<int>(DType::kFloat64)] =
      &plain_loop<std::complex<double>, FromParts, double, 0, 1>;
  return made;
}();

const OpFamily kComplexPartsFamily{
    "signal",
    {
        define_elementwise<kPhase>("Angle"_op, {.operands = {"input"}}),
        define_elementwise<kFromParts>("Complex"_op, {.operands = {"real", "imag"}}),
        define_elementwise<kMagnitude>("ComplexAbs"_op),
        define_elementwise<kConjugate>("Conj"_op, {.operands = {"input"}}),
        define_elementwise<kImaginaryPart>("Imag"_op, {.operands = {"input"}}),
        define_elementwise<kRealPart>("Real"_op, {.operands = {"input"}}),
    }};

}  // namespace
}  // namespace fuseline::ops

// Making complex numbers, and taking them apart. Their arithmetic is with that of the real ones.

#include "core/complex.h"
#include "ops/math/complex_kernel.h"
#include "ops/math/elementwise.h"

namespace fuseline::ops {
namespace {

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
constexpr auto kMagnitude = with_complex_kernel<kernels::complex_magnitudes>(
    real_valued([](auto z) { return std::abs(z); }));
constexpr auto kPhase =
    with_complex_kernel<kernels::complex_phases>(real_valued([](auto z) { return std::arg(z); }));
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

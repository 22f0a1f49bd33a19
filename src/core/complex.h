#pragma once

#include <complex>

#include "core/visit.h"

// Complex elements. They are not in the public headers, as no input or output may have them.
namespace fuseline {

// clang-format off
template <> inline constexpr DType kDTypeOf<std::complex<float>> = DType::kComplex64;
template <> inline constexpr DType kDTypeOf<std::complex<double>> = DType::kComplex128;
// clang-format on

using ComplexTypes = TypeList<std::complex<float>, std::complex<double>>;

// The dtype of a complex number's two parts, and the other way round. Both refuse other dtypes.
DType part_dtype(DType complex);
DType complex_dtype(DType part);

// A copy as floats, with a last axis more for the real and the imaginary part, and its inverse.
Tensor to_pairs(const Tensor& complex);
Tensor from_pairs(const Tensor& pairs);

// Floats as complex numbers with no imaginary part.
Tensor from_reals(const Tensor& reals);

}  // namespace fuseline

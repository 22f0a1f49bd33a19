#include "core/complex.h"

#include <algorithm>

namespace fuseline {

DType part_dtype(DType complex) {
  if (!is_complex(complex)) refuse_unsupported(complex);
  return complex == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
}

DType complex_dtype(DType part) {
  if (part != DType::kFloat32 && part != DType::kFloat64) refuse_unsupported(part);
  return part == DType::kFloat32 ? DType::kComplex64 : DType::kComplex128;
}

Tensor to_pairs(const Tensor& complex) {
  Shape shape = complex.shape();
  shape.push_back(2);
  return Tensor::copy_of(part_dtype(complex.dtype()), shape, complex.bytes(), 2 * complex.size());
}

Tensor from_pairs(const Tensor& pairs) {
  return Tensor::copy_of(complex_dtype(pairs.dtype()), pairs.shape().slice(0, pairs.rank() - 1),
                         pairs.bytes(), pairs.size() / 2);
}

Tensor from_reals(const Tensor& reals) {
  Tensor result = Tensor::uninitialized(complex_dtype(reals.dtype()), reals.shape());
  visit(WideFloatTypes{}, reals.dtype(), [&]<typename T>() {
    std::ranges::copy(reals.data<T>(), result.mutable_data<std::complex<T>>().begin());
  });
  return result;
}

}  // namespace fuseline

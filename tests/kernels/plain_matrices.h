#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "fuseline/tensor.h"
#include "kernels/activation.h"
#include "kernels/matrix.h"

namespace fuseline::kernels {

inline Tensor random_matrix(std::int64_t rows, std::int64_t columns) {
  static std::mt19937 engine(1);  // NOLINT(bugprone-random-generator-seed): failures repeat.
  std::uniform_real_distribution<float> draw(-1, 1);
  Tensor matrix = Tensor::uninitialized(DType::kFloat32, {rows, columns});
  for (float& element : matrix.mutable_data<float>()) element = draw(engine);
  return matrix;
}

inline MatrixView view_of(const Tensor& matrix) {
  return MatrixView::row_major(matrix.data<float>().data(), matrix.dim(0), matrix.dim(1));
}

// a b + addend, where the addend has one row or all of them.
inline Tensor plain_product(const MatrixView& a, const MatrixView& b, const Tensor& addend) {
  Tensor c = Tensor::zeros(DType::kFloat32, {a.rows, b.columns});
  const std::span<float> sums = c.mutable_data<float>();
  for (std::int64_t i = 0; i < c.size(); ++i) {
    const float* row = a.data + i / b.columns * a.row_stride;
    const float* column = b.data + i % b.columns * b.column_stride;
    double sum = addend.data<float>()[i % addend.size()];
    for (std::int64_t k = 0; k < a.columns; ++k)
      sum += double{row[k * a.column_stride]} * column[k * b.row_stride];
    sums[i] = static_cast<float>(sum);
  }
  return c;
}

// The slope of leaky_relu is 0.25.
inline double plain_activation(Activation activation, double x) {
  switch (activation) {
    case Activation::kLinear: return x;
    case Activation::kRelu: return std::max(x, 0.0);
    case Activation::kRelu6: return std::clamp(x, 0.0, 6.0);
    case Activation::kLeakyRelu: return x > 0 ? x : 0.25 * x;
    case Activation::kElu: return x > 0 ? x : std::expm1(x);
    case Activation::kSelu: return 1.0507009874 * (x > 0 ? x : 1.6732632424 * std::expm1(x));
    case Activation::kSigmoid: return 1 / (1 + std::exp(-x));
    case Activation::kTanh: return std::tanh(x);
    case Activation::kSwish: return x / (1 + std::exp(-x));
    case Activation::kHardSigmoidFifth: return std::clamp(x / 5 + 0.5, 0.0, 1.0);
    case Activation::kHardSigmoidSixth: return std::clamp(x / 6 + 0.5, 0.0, 1.0);
    case Activation::kGelu: return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case Activation::kGeluTanh:
      return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
  }
  return 0;
}

}  // namespace fuseline::kernels

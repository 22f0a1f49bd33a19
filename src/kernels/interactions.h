#pragma once

#include <cstdint>

#include "kernels/matrix.h"

// Products of float32 fields with each other.
namespace fuseline::kernels {

// out[m, c] = the sum over r of a[m, r, c] * b[m, r, c], for dense tensors.
struct ProductSums {
  const float* a;
  const float* b;
  std::int64_t matrices;
  std::int64_t rows;
  std::int64_t columns;
  bool has_row_weights;  // b has one column, which stands for all.
  float* out;
};

void sum_products(const ProductSums& sums);

inline constexpr std::int64_t kDotsAtOnce = 4;

// dots[i][j] = dot(fields[i], fields[j]), at least wherever j <= i. The fields are rows of adjacent
// floats. `dots` has room for their number, rounded up to kDotsAtOnce, on both axes.
void dot_with_each_other(const MatrixView& fields, MutableRows dots);

// c[r, n] *= factors[r, n]
void multiply_in_place(MutableRows c, ConstRows factors, std::int64_t rows, std::int64_t columns);

}  // namespace fuseline::kernels

#pragma once

#include <cstdint>

#include "kernels/matrix.h"

// The two ends of Keras's int8 products. Each step rounds as TensorFlow's op for it does.
namespace fuseline::kernels {

// scale = limit / (max(|row|) + epsilon), and codes = clip(round(row * scale), low, high).
struct AbsMax {
  float limit = 127;
  float epsilon = 1e-7F;
  // Whole numbers in [-128, 127].
  float low = -127;
  float high = 127;
};

// A row with a NaN gets that as its scale. A NaN's code is 0.
void quantize_rows(const AbsMax& rule, ConstRows x, std::int64_t rows, std::int64_t depth,
                   Rows<std::int8_t> codes, float* scales);

// y[r, n] = sums[r, n] / (row_scales[r] * column_scales[n])
void dequantize_sums(Rows<const std::int32_t> sums, std::int64_t rows, std::int64_t columns,
                     const float* row_scales, const float* column_scales, MutableRows y);

}  // namespace fuseline::kernels

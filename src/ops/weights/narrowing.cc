#include "ops/weights/narrowing.h"

#include <cmath>

namespace fuseline::ops {

std::optional<std::string> reason_to_stay_wide(Precision precision,
                                               const kernels::MatrixView& weights) {
  constexpr float kLargestFloat16 = 65504;
  for (std::int64_t row = 0; row < weights.rows; ++row) {
    for (std::int64_t column = 0; column < weights.columns; ++column) {
      const float weight = weights.data[row * weights.row_stride + column * weights.column_stride];
      if (!std::isfinite(weight)) return "a weight is not finite";
      if (precision == Precision::kFloat16 && std::abs(weight) > kLargestFloat16) {
        return "a weight is too large for float16";
      }
    }
  }
  return std::nullopt;
}

}  // namespace fuseline::ops

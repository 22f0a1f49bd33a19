#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "kernels/abs_max.h"
#include "plain_matrices.h"
#include "support/checks.h"

namespace fuseline::kernels {
namespace {

TEST(AbsMax, QuantizesAsAPlainLoopDoes) {
  constexpr std::int64_t kRows = 3;
  constexpr AbsMax kRule{.limit = 140, .low = -128};  // So that some codes are clipped.
  for (std::int64_t depth = 1; depth <= 35; ++depth) {
    const Tensor matrix = random_matrix(kRows, depth);
    const ConstRows x{matrix.data<float>().data(), depth};
    std::vector<float> wanted_scales;
    std::vector<std::int8_t> wanted;
    for (std::int64_t row = 0; row < kRows; ++row) {
      const auto [least, most] = std::minmax_element(x[row], x[row] + depth);
      wanted_scales.push_back(kRule.limit / (std::max(-*least, *most) + kRule.epsilon));
      for (std::int64_t k = 0; k < depth; ++k) {
        const float code = std::nearbyint(x[row][k] * wanted_scales.back());
        wanted.push_back(static_cast<std::int8_t>(std::clamp(code, kRule.low, kRule.high)));
      }
    }
    test::for_each_simd_target([&] {
      std::vector<float> scales(kRows);
      std::vector<std::int8_t> codes(kRows * depth);
      quantize_rows(kRule, x, kRows, depth, {codes.data(), depth}, scales.data());
      EXPECT_EQ(scales, wanted_scales);
      EXPECT_EQ(codes, wanted);
    });
  }
}

TEST(AbsMax, RoundsTiesToEvenAndKeepsNaN) {
  const float x[] = {127, 0.5F, 1.5F, -2.5F, 1, -std::numeric_limits<float>::quiet_NaN(), 2, 3};
  test::for_each_simd_target([&] {
    float scales[2];
    std::vector<std::int8_t> codes(8);
    quantize_rows({}, {x, 4}, 2, 4, {codes.data(), 4}, scales);
    EXPECT_EQ(codes, (std::vector<std::int8_t>{127, 0, 2, -2, 0, 0, 0, 0}));
    EXPECT_TRUE(std::isnan(scales[1]));
  });
}

TEST(AbsMax, DividesSumsByBothScales) {
  const float row_scales[] = {3.3F, 0.7F};
  for (std::int64_t columns = 1; columns <= 35; ++columns) {
    const Tensor column_scales = random_matrix(1, columns);
    std::vector<std::int32_t> sums;
    std::vector<float> wanted;
    for (std::int64_t i = 0; i < 2 * columns; ++i) {
      sums.push_back(static_cast<std::int32_t>(i * 1'000'003 - 30'000'001));
      wanted.push_back(static_cast<float>(sums.back()) /
                       (row_scales[i / columns] * column_scales.data<float>()[i % columns]));
    }
    test::for_each_simd_target([&] {
      std::vector<float> y(wanted.size());
      dequantize_sums({sums.data(), columns}, 2, columns, row_scales,
                      column_scales.data<float>().data(), {y.data(), columns});
      EXPECT_EQ(y, wanted);
    });
  }
}

}  // namespace
}  // namespace fuseline::kernels

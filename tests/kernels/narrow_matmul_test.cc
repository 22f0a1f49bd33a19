// Products with 8-bit and 16-bit weights.

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "core/denormals.h"
#include "core/tensor_values.h"
#include "kernels/byte_panels.h"
#include "kernels/matmul.h"
#include "kernels/shared_columns.h"
#include "plain_matrices.h"
#include "support/checks.h"

namespace fuseline::kernels {
namespace {

using test::close;
using test::for_each_simd_target;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr WeightFormat kInt8 = WeightFormat::kInt8;
constexpr WeightFormat kFloat16 = WeightFormat::kFloat16;

MutableRows rows_of(Tensor& matrix) { return {matrix.mutable_data<float>().data(), matrix.dim(1)}; }

Tensor times(const MatrixView& a, const PackedWeights& b, Product options = {}, int threads = 1) {
  Tensor c = Tensor::zeros(DType::kFloat32, {a.rows, b.columns()});
  options.rows = a.rows;
  options.a = {a.data, a.row_stride};
  options.a_column_stride = a.column_stride;
  options.c = rows_of(c);
  ThreadPool pool(threads);
  multiply(Context({.threads = &pool}), options, b);
  return c;
}

Tensor plain_times(const MatrixView& a, const MatrixView& b) {
  return plain_product(a, b, Tensor::scalar(0.0F));
}

Tensor unpacked(const PackedWeights& b, std::int64_t index = 0) {
  Tensor weights = Tensor::zeros(DType::kFloat32, {b.depth(), b.columns()});
  b.unpack(index, rows_of(weights));
  return weights;
}

template <typename Function>
Tensor mapped(Tensor matrix, Function function) {
  for (float& x : matrix.mutable_data<float>()) x = function(x);
  return matrix;
}

// Rows that rounding leaves alone: whole numbers, which span
// all levels.
Tensor whole_rows(std::int64_t rows, std::int64_t depth, int least) {
  Tensor a = mapped(random_matrix(rows, depth),
                    [&](float x) { return std::round((x + 1) / 2 * kMostLevel) + least; });
  for (std::int64_t i = 0; i < a.size(); ++i) {
    const std::int64_t k = i % depth % 4;
    if (k < 2) a.mutable_data<float>()[i] = least + k * kMostLevel;
  }
  return a;
}

// The RMS of the difference over that of the answers.
double error_of(const Tensor& found, const Tensor& expected) {
  double errors = 0;
  double squares = 0;
  for (std::int64_t i = 0; i < found.size(); ++i) {
    const double answer = expected.data<float>()[i];
    errors += std::pow(found.data<float>()[i] - answer, 2);
    squares += answer * answer;
  }
  return errors == 0 ? 0 : std::sqrt(errors / squares);
}

// The step of whole rows is 1 + 5e-6.
constexpr double kNoRounding = 1e-5;

void expect_product_with_rounded_weights(const MatrixView& a, const MatrixView& b) {
  SCOPED_TRACE(fmt::format("{} x {} x {}", a.rows, a.columns, b.columns));
  for (const WeightFormat format : {kFloat16, kInt8}) {
    const Tensor expected = plain_times(a, view_of(unpacked(PackedWeights(b, format))));
    for_each_simd_target([&] {
      const PackedWeights packed(b, format);
      const Tensor found = times(a, packed);
      EXPECT_LT(error_of(found, expected), kNoRounding);
      EXPECT_TRUE(identical(times(a, packed, {.backwards = true}), found));
    });
  }
}

TEST(NarrowMatmul, MatchesAPlainLoopForEveryTileAndTail) {
  const Tensor b = random_matrix(11, 300);
  for (std::int64_t rows = 1; rows <= 17; ++rows) {
    const Tensor a = whole_rows(rows, 11, -10 * rows);
    for (std::int64_t columns = 1; columns <= (rows <= 2 ? 300 : 70); columns += 1 + columns / 4) {
      expect_product_with_rounded_weights(view_of(a), view_of(b).slice_columns(0, columns));
    }
  }
}

TEST(NarrowMatmul, MatchesAPlainLoopAcrossBlocksAndWithAnyStrides) {
  for (const std::int64_t depth : {0, 2, 8, 33, 512, 514, 1030}) {
    for (const std::int64_t rows : {1, 2, 7}) {
      expect_product_with_rounded_weights(view_of(whole_rows(rows, depth, -90)),
                                          view_of(random_matrix(70, depth)).transposed());
    }
  }
  const Tensor a = whole_rows(201, 20, 0);
  Tensor by_columns = Tensor::zeros(DType::kFloat32, {20, 201});
  copy_matrix(view_of(a).transposed(), rows_of(by_columns));
  expect_product_with_rounded_weights(view_of(by_columns).transposed(),
                                      view_of(random_matrix(20, 19)));
}

TEST(NarrowMatmul, TakesSomeTermsOfOneOfSeveralMatrices) {
  const Tensor b = random_matrix(600, 37);
  for (const WeightFormat format : {kFloat16, kInt8}) {
    for_each_simd_target([&] {
      const PackedLayout layout = PackedLayout::for_this_cpu(600, 37, format);
      PackedWeights packed(layout, 2, Tensor::zeros(DType::kUInt8, {2 * layout.byte_size()}));
      packed.pack(1, view_of(b));
      const Tensor rounded = unpacked(packed, 1);
      EXPECT_LT(error_of(rounded, b), format == kInt8 ? 0.01 : 3e-4);
      for (const auto& [first, terms] : {std::pair(0, 5), {3, 2}, {13, 560}, {520, 80}}) {
        const Tensor a = whole_rows(5, terms, -50);
        EXPECT_LT(
            error_of(times(view_of(a), packed, {.b_index = 1, .first_term = first, .terms = terms}),
                     plain_times(view_of(a), view_of(rounded).slice_rows(first, terms))),
            kNoRounding);
      }
    });
  }
}

TEST(NarrowMatmul, AppliesEachEpilogueOnce) {
  const Tensor terms = random_matrix(9, 21);
  const ConstRows rows{view_of(terms).data, 21};
  for (const std::int64_t depth : {9, 600}) {
    const Tensor a = random_matrix(7, depth);
    const Tensor b = random_matrix(depth, 21);
    for_each_simd_target([&] {
      const PackedWeights packed(view_of(b), kInt8);
      const Tensor sums = times(view_of(a), packed);
      for (unsigned parts = 0; parts < 8; ++parts) {
        for (const Activation activation :
             {Activation::kLinear, Activation::kRelu, Activation::kGelu}) {
          const Epilogue epilogue{.scale = (parts & 1U) != 0 ? rows[0] : nullptr,
                                  .bias = (parts & 2U) != 0 ? rows.from(1) : ConstRows{},
                                  .activation = activation,
                                  .residual = (parts & 4U) != 0 ? rows.from(2) : ConstRows{}};
          Tensor expected = sums.clone();
          epilogue_kernel(activation)(epilogue, rows_of(expected), 7, 21, rows_of(expected));
          const Tensor found = times(view_of(a), packed, {.epilogue = epilogue});
          EXPECT_TRUE(depth > kByteBlock ? close(found, expected)
                                         : testing::AssertionResult(identical(found, expected)));
        }
      }
      Tensor c = sums.clone();
      multiply(Context(),
               {.rows = 7,
                .a = {view_of(a).data, depth},
                .epilogue = {.bias = rows_of(c)},
                .c = rows_of(c)},
               packed);
      EXPECT_TRUE(close(c, mapped(sums.clone(), [](float x) { return 2 * x; })));
    });
  }
}

TEST(NarrowMatmul, GivesARowTheSameBitsInAnyBatchAndOnAnyThreads) {
  for (const Shape& sizes : {Shape{200, 530, 37}, Shape{9, 530, 500}}) {
    Tensor a = random_matrix(sizes[0], sizes[1]);
    for (std::int64_t row = 1; row < sizes[0]; ++row)
      std::copy_n(rows_of(a)[0], 300, rows_of(a)[row]);
    const Tensor b = random_matrix(sizes[1], sizes[2]);
    for (const WeightFormat format : {kFloat16, kInt8}) {
      for_each_simd_target([&] {
        const PackedWeights packed(view_of(b), format);
        const Tensor whole = times(view_of(a), packed);
        EXPECT_TRUE(identical(times(view_of(a), packed, {}, 3), whole));
        for (const std::int64_t rows : {1, 2, 7}) {
          EXPECT_TRUE(identical(times(view_of(a).slice_rows(1, rows), packed),
                                whole.view(sizes[2], {rows, sizes[2]})));
        }
        Tensor c = Tensor::zeros(DType::kFloat32, whole.shape());
        multiply_sharing_columns(Context(), {.rows = sizes[0], .a = rows_of(a), .c = rows_of(c)},
                                 packed);
        EXPECT_TRUE(close(c, whole, 1e-5, 5e-5));
      });
    }
  }
}

TEST(Int8Matmul, LosesAboutOnePercentAndLessAfterARelu) {
  const Tensor a = random_matrix(20, 256);
  const Tensor rectified = mapped(a.clone(), [](float x) { return std::max(x, 0.0F); });
  const Tensor b = random_matrix(256, 64);
  for_each_simd_target([&] {
    const PackedWeights packed(view_of(b), kInt8);
    EXPECT_LT(error_of(times(view_of(a), packed), plain_times(view_of(a), view_of(b))), 0.0105);
    EXPECT_LT(
        error_of(times(view_of(rectified), packed), plain_times(view_of(rectified), view_of(b))),
        0.008);
  });
}

// The greatest level meets every pattern of signs, in weights that all round away from zero.
TEST(Int8Matmul, NeverSaturatesOrOverflows) {
  constexpr std::int64_t kColumns = 256;
  Tensor a = Tensor::zeros(DType::kFloat32, {256, 8});
  Tensor b = random_matrix(8, kColumns);
  for (std::int64_t i = 0; i < a.size(); ++i) {
    const bool bit = (i / 8 >> i % 8 & 1) != 0;
    rows_of(a)[i / 8][i % 8] = bit ? kMostLevel : 0;
    float& weight = rows_of(b)[i % 8][i / 8];
    weight = (bit ? 1 : -1) * (1 + weight / 100);
  }
  expect_product_with_rounded_weights(view_of(a), view_of(b));

  constexpr std::int64_t kDepth = 300000;  // Its integer sums would pass 2^31.
  const Tensor ones = mapped(random_matrix(1, kDepth), [](float /*x*/) { return 1.0F; });
  for_each_simd_target([&] {
    const Tensor sum = times(view_of(ones), PackedWeights(view_of(ones).transposed(), kInt8));
    EXPECT_NEAR(sum.data<float>()[0], kDepth, kDepth / 100.0);
  });
}

TEST(Int8Matmul, ScalesEachRowAndColumnByItself) {
  const FlushDenormals flush;
  const Tensor a = random_matrix(1, 40);
  const Tensor b = random_matrix(40, 20);
  for (const auto& [for_a, for_b] :
       {std::pair(0.0F, 1.0F), {1.0F, 0.0F}, {1e-32F, 1.0F}, {3e38F, 1e-30F}, {1e-30F, 1e33F}}) {
    SCOPED_TRACE(fmt::format("{} {}", for_a, for_b));
    const Tensor row = mapped(a.clone(), [by = for_a](float x) { return x * by; });
    const Tensor weights = mapped(b.clone(), [by = for_b](float x) { return x * by; });
    for_each_simd_target([&] {
      EXPECT_LT(error_of(times(view_of(row), PackedWeights(view_of(weights), kInt8)),
                         plain_times(view_of(row), view_of(weights))),
                0.02);
    });
  }
}

TEST(Int8Matmul, GivesNaNsForWhatIsNotFinite) {
  constexpr std::int64_t kDepth = 531;
  for (const float odd : {kNan, -kNan, kInfinity, -kInfinity}) {
    for (const std::int64_t k : {0, 100, 530}) {
      Tensor a = random_matrix(3, kDepth);
      Tensor b = random_matrix(kDepth, 20);
      rows_of(a)[1][k] = odd;
      rows_of(b)[k][5] = odd;
      EXPECT_EQ(rounding_error(view_of(b), kInt8), kInfinity);
      for_each_simd_target([&] {
        Tensor c = times(view_of(a), PackedWeights(view_of(b), kInt8),
                         {.epilogue = {.activation = Activation::kRelu}});
        for (std::int64_t i = 0; i < c.size(); ++i) {
          EXPECT_EQ(std::isnan(c.data<float>()[i]), i / 20 == 1 || i % 20 == 5);
        }
      });
    }
  }
}

TEST(RoundingError, IsThatOfTheWorstColumn) {
  Tensor b = random_matrix(256, 40);
  EXPECT_EQ(rounding_error(view_of(b), WeightFormat::kFloat32), 0);
  EXPECT_NEAR(rounding_error(view_of(b), kInt8), 0.009, 0.002);
  EXPECT_NEAR(rounding_error(view_of(b), kFloat16), 2e-4, 1e-4);
  rows_of(b)[7][39] = 100;
  EXPECT_GT(rounding_error(view_of(b), kInt8), 0.03);
  rows_of(b)[7][39] = 1e5;
  EXPECT_EQ(rounding_error(view_of(b), kFloat16), kInfinity);
}

void expect_exact_product(const Tensor& a, const Tensor& b, int threads = 1) {
  SCOPED_TRACE(fmt::format("{} x {}", a.shape(), b.shape()));
  const std::int64_t depth = a.dim(1);
  const std::int64_t columns = b.dim(1);
  const std::vector<std::int8_t> bytes(a.data<float>().begin(), a.data<float>().end());
  const float* const weights = view_of(b).data;
  std::vector<std::int32_t> expected(a.dim(0) * columns);
  for (std::int64_t i = 0; i < std::ssize(expected); ++i) {
    const std::int8_t* const row = bytes.data() + i / columns * depth;
    std::int64_t sum = 0;
    for (std::int64_t k = 0; k < depth; ++k)
      sum += row[k] * static_cast<int>(weights[k * columns + i % columns]);
    expected[i] = static_cast<std::int32_t>(sum);
  }
  for_each_simd_target([&] {
    const PackedWeights packed(view_of(b), WeightFormat::kExactInt8);
    EXPECT_TRUE(identical(unpacked(packed), b));
    std::vector<std::int32_t> found(expected.size(), 7);
    ThreadPool pool(threads);
    multiply_exactly(Context({.threads = &pool}),
                     {.rows = a.dim(0), .a = {bytes.data(), depth}, .c = {found.data(), columns}},
                     packed);
    EXPECT_EQ(found, expected);
  });
}

TEST(ExactInt8Matmul, MatchesAPlainLoopOverTheFullRange) {
  const auto bytes = [](std::int64_t rows, std::int64_t columns) {
    return mapped(random_matrix(rows, columns),
                  [](float x) { return std::clamp<int>(x * 150, -128, 127); });
  };
  for (std::int64_t rows = 1; rows <= 9; ++rows) {
    for (const std::int64_t depth : {0, 1, 13, 520}) {
      expect_exact_product(bytes(rows, depth), bytes(depth, rows <= 2 ? 141 : 33));
    }
  }
  expect_exact_product(bytes(200, 300), bytes(300, 70), /*threads=*/3);
  // The greatest sums of a block, and then a total that wraps around.
  for (const float value : {-128.0F, 127.0F}) {
    const auto all = [](Tensor matrix, float x) {
      return mapped(std::move(matrix), [x](float /*old*/) { return x; });
    };
    expect_exact_product(all(bytes(1, 140000), value), all(bytes(140000, 1), -128));
  }
}

}  // namespace
}  // namespace fuseline::kernels

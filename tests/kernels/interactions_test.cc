#include "kernels/interactions.h"
#include "plain_matrices.h"
#include "support/checks.h"

namespace fuseline::kernels {
namespace {

void expect_plain_sums(std::int64_t rows, std::int64_t columns, bool has_row_weights) {
  constexpr std::int64_t kMatrices = 3;
  const Tensor a = random_matrix(kMatrices * rows, columns);
  const Tensor b = random_matrix(kMatrices * rows, has_row_weights ? 1 : columns);
  Tensor expected = Tensor::zeros(DType::kFloat32, {kMatrices, columns});
  for (std::int64_t i = 0; i < a.size(); ++i) {
    expected.mutable_data<float>()[i / (rows * columns) * columns + i % columns] +=
        a.data<float>()[i] * b.data<float>()[has_row_weights ? i / columns : i];
  }
  test::for_each_simd_target([&] {
    Tensor found = random_matrix(kMatrices, columns);
    sum_products({a.data<float>().data(), b.data<float>().data(), kMatrices, rows, columns,
                  has_row_weights, found.mutable_data<float>().data()});
    EXPECT_TRUE(test::close(found, expected));
  });
}

TEST(Interactions, SumsOfProductsMatchAPlainLoop) {
  for (const std::int64_t rows : {1, 8, 37}) {
    for (const std::int64_t columns : {1, 3, 8, 16, 61, 127}) {
      expect_plain_sums(rows, columns, false);
      expect_plain_sums(rows, columns, true);
    }
  }
}

TEST(Interactions, DotsMatchAPlainLoop) {
  for (std::int64_t count = 1; count <= 9; ++count) {
    for (const std::int64_t width : {1, 8, 21, 64}) {
      const Tensor fields = random_matrix(count, width);
      const Tensor expected = plain_product(view_of(fields), view_of(fields).transposed(),
                                            Tensor::zeros(DType::kFloat32, {1}));
      const std::int64_t room = round_up(count, kDotsAtOnce);
      test::for_each_simd_target([&] {
        Tensor found = random_matrix(room, room);
        const MutableRows dots{found.mutable_data<float>().data(), room};
        dot_with_each_other(view_of(fields), dots);
        for (std::int64_t i = 0; i < count; ++i) {
          for (std::int64_t j = 0; j <= i; ++j) {
            EXPECT_NEAR(dots[i][j], expected.data<float>()[i * count + j], 1e-5);
          }
        }
      });
    }
  }
}

TEST(Interactions, MultiplyingInPlaceKeepsToItsColumns) {
  const Tensor given = random_matrix(3, 40);
  const Tensor factors = random_matrix(3, 35);
  for (std::int64_t columns = 0; columns <= 35; ++columns) {
    Tensor expected = given.clone();
    for (std::int64_t i = 0; i < given.size(); ++i) {
      if (i % 40 >= columns) continue;
      expected.mutable_data<float>()[i] *= factors.data<float>()[i / 40 * 35 + i % 40];
    }
    test::for_each_simd_target([&] {
      Tensor found = given.clone();
      multiply_in_place({found.mutable_data<float>().data(), 40},
                        {factors.data<float>().data(), 35}, 3, columns);
      EXPECT_TRUE(test::close(found, expected, 0, 0));
    });
  }
}

}  // namespace
}  // namespace fuseline::kernels

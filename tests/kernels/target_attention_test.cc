#include "kernels/dice.h"
#include "kernels/query_weights.h"
#include "plain_matrices.h"
#include "support/checks.h"

namespace fuseline::kernels {
namespace {

TEST(Dice, AgreesWithAPlainLoop) {
  for (const std::int64_t columns : {1, 8, 21, 80}) {
    const Tensor x = random_matrix(37, columns);
    const Tensor numbers = random_matrix(3, columns);
    const float* scale = numbers.data<float>().data();
    const Dice dice{columns, scale, scale + columns, scale + 2 * columns};
    Tensor expected = Tensor::zeros(DType::kFloat32, x.shape());
    for (std::int64_t i = 0; i < x.size(); ++i) {
      const double value = x.data<float>()[i];
      const std::int64_t c = i % columns;
      const double p =
          plain_activation(Activation::kSigmoid, value * dice.scale[c] + dice.shift[c]);
      expected.mutable_data<float>()[i] = p * value + dice.alpha[c] * (1 - p) * value;
    }
    test::for_each_simd_target([&] {
      Tensor y = Tensor::zeros(DType::kFloat32, x.shape());
      apply_dice(dice, x.dim(0), x.data<float>().data(), y.mutable_data<float>().data());
      EXPECT_TRUE(test::close(y, expected)) << columns;
    });
  }
}

TEST(QueryWeights, AddTheWeightsOfTheProductsScaledByTheQuery) {
  // Few columns are packed in another way, which depends on the depth.
  for (const std::int64_t columns : {1, 3, 16, 41}) {
    for (const std::int64_t width : {5, 20}) {
      const Tensor for_keys = random_matrix(20, columns);
      const Tensor for_products = random_matrix(width, columns);
      const Tensor query = random_matrix(1, width);
      Tensor expected = Tensor::from<float>(for_keys.data<float>(), for_keys.shape());
      for (std::int64_t i = 0; i < for_products.size(); ++i) {
        expected.mutable_data<float>()[i] +=
            query.data<float>()[i / columns] * for_products.data<float>()[i];
      }
      test::for_each_simd_target([&] {
        const PackedWeights a(view_of(for_keys));
        const PackedWeights b(view_of(for_products));
        QueryWeights weights(a, b);
        Tensor found = Tensor::zeros(DType::kFloat32, for_keys.shape());
        weights.for_query(query.data<float>().data())
            .unpack(0, {found.mutable_data<float>().data(), columns});
        EXPECT_TRUE(test::close(found, expected)) << columns << " " << width;
      });
    }
  }
}

}  // namespace
}  // namespace fuseline::kernels

#include "passes/dense/dense_passes.h"
#include "support/rewrites.h"

namespace fuseline::passes {
namespace {

TEST(SharedColumns, AreSoughtByTheFirstLayerOfATower) {
  EXPECT_TRUE(test::rewrites(share_columns_of_products, R"((%x: float32[n,64]) {
    %h = Dense(%x, float32[64,48]{...}) {activation="relu"}
    %y = Dense(%h, float32[48,32]{...})
    yield %y
  })",
                             R"((%x: float32[n,64]) {
    %h = Dense(%x, float32[64,48]{...}) {activation="relu", shares_columns=true}
    %y = Dense(%h, float32[48,32]{...})
    yield %y
  })"));
}

TEST(SharedColumns, AreNotSoughtWhereComparingCostsAsMuchAsMultiplying) {
  EXPECT_TRUE(test::leaves_alone(share_columns_of_products, R"((%x: float32[n,64]) {
    %y = Dense(%x, float32[64,2]{...})
    yield %y
  })"));
}

}  // namespace
}  // namespace fuseline::passes

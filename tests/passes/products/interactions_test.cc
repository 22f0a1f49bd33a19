#include "passes/products/product_passes.h"
#include "support/rewrites.h"
#include "support/tensors.h"

namespace fuseline::passes {
namespace {

using test::keeps_answers;
using test::leaves_alone;
using test::rewrites;
using test::tensor;

std::string changed(std::string_view text, std::string_view from, std::string_view to) {
  return std::string(text).replace(text.find(from), from.size(), to);
}

TEST(InteractionFusion, TakesGatheredDots) {
  const std::string_view before = R"((%x: float32[n,3,5], %other: float32[n,3,5]) {
    %t = Transpose(%x, int32[3]{0, 2, 1})
    %all = BatchMatMulV2(%x, %t)
    %flat = Reshape(%all, int32[2]{-1, 9})
    %y = GatherV2(%flat, int32[3]{3, 2, 8}, int32[]{1})
    yield %y
  })";
  EXPECT_TRUE(rewrites(fuse_interactions, before, R"((%x: float32[n,3,5], %other: float32[n,3,5]) {
    %y = PairwiseDots(%x) {left=[1, 0, 2], right=[0, 2, 2]}
    yield %y
  })"));
  EXPECT_TRUE(leaves_alone(fuse_interactions, changed(before, "Transpose(%x", "Transpose(%other")));
  EXPECT_TRUE(leaves_alone(fuse_interactions, changed(before, "2, 8}", "2, 9}")));
}

TEST(InteractionFusion, DotsKeepTheirAnswersOnEveryTarget) {
  const std::string_view text = R"((%x: float32[n,35,7]) {
    %all = BatchMatMulV2(%x, %x) {adj_y=true}
    %flat = Reshape(%all, int32[2]{-1, 1225})
    %y = GatherV2(%flat, int32[7]{1224, 0, 34, 1190, 577, 1188, 300}, int32[]{1})
    yield %y
  })";
  test::for_each_simd_target([&] {
    EXPECT_TRUE(keeps_answers(fuse_interactions, text, {tensor("float32[3,35,7]{...}")}));
  });
}

TEST(InteractionFusion, TakesBilinearPairs) {
  const std::string_view before = R"((%a: float32[n,1,1], %b: float32[m,1,1]) {
    %p = Dense(%a, float32[1,1]{2})
    %q = Dense(%a, float32[1,1]{3})
    %r = Dense(%b, float32[1,1]{4})
    %pb = Mul(%p, %b)
    %qb = Mul(%b, %q)
    %ra = Mul(%r, %a)
    %y = ConcatV2(%pb, %qb, %ra, int32[]{1})
    yield %y
  })";
  EXPECT_TRUE(rewrites(fuse_interactions, before, R"((%a: float32[n,1,1], %b: float32[m,1,1]) {
    %y = BilinearPairs(float32[3,1,1]{2, 3, 4}, %a, %b) {axis=1, left=[0, 0, 1], right=[1, 1, 0]}
    yield %y
  })"));
  for (const char* b : {"float32[4,1,1]{...}", "float32[1,1,1]{5}", "float32[3,1,1]{...}"}) {
    EXPECT_TRUE(
        keeps_answers(fuse_interactions, before, {tensor("float32[4,1,1]{...}"), tensor(b)}));
  }
  EXPECT_TRUE(
      leaves_alone(fuse_interactions, changed(before, "{3})", R"({3}) {activation="relu"})")));
}

TEST(InteractionFusion, TakesAMixtureOfExperts) {
  const std::string_view before = R"((%experts: float32[n,3,5], %gate: float32[m,3,1]) {
    %terms = Mul(%gate, %experts)
    %y = Sum(%terms, int32[]{-2})
    yield %y
  })";
  EXPECT_TRUE(
      rewrites(fuse_interactions, before, R"((%experts: float32[n,3,5], %gate: float32[m,3,1]) {
    %y = SumOfProducts(%experts, %gate) {axis=1}
    yield %y
  })"));
  for (const char* experts :
       {"float32[4,3,5]{...}", "float32[1,3,5]{...}", "float32[2,3,5]{...}"}) {
    EXPECT_TRUE(
        keeps_answers(fuse_interactions, before, {tensor(experts), tensor("float32[4,3,1]{...}")}));
  }
  EXPECT_TRUE(leaves_alone(fuse_interactions, changed(before, "{-2}", "{0}")));
  EXPECT_TRUE(leaves_alone(fuse_interactions, changed(before, "yield %y", "yield %y, %terms")));
}

}  // namespace
}  // namespace fuseline::passes

#include <gtest/gtest.h>

#include "graph/text.h"

namespace fuseline::ops {
namespace {

constexpr Dim kBatch = Dim::symbol(1);
constexpr Dim kSteps = Dim::symbol(2);

TEST(Dim, FollowsProductsAndSumsOfLikeTerms) {
  EXPECT_EQ(kBatch * kSteps * 2, kSteps * kBatch + kBatch * kSteps);
  EXPECT_EQ(exact_quotient(kBatch * kSteps * 6, kSteps * 2), kBatch * 3);
  EXPECT_TRUE(exact_quotient(kBatch * 4, kBatch).is(4));
  for (const Dim size :
       {kBatch + 1, kBatch + kSteps, kBatch * -1, kBatch * Dim(), Dim() + Dim(),
        kBatch * kBatch * kBatch * kBatch, kBatch * (1LL << 62) * 2, exact_quotient(kBatch * 3, 2),
        exact_quotient(kBatch, kSteps), exact_quotient(Dim(4), 0), exact_quotient(4, Dim())}) {
    EXPECT_TRUE(size.is_unknown());
  }
}

std::string result_shape(std::string_view inputs, std::string_view body) {
  const auto graph = ir::parse(fmt::format("({}) {{ {} yield %y }}", inputs, body));
  const std::string text = ir::print(*graph, {.types = true});
  const std::size_t start = text.rfind('[');
  return text.substr(start, text.find(']', start) + 1 - start);
}

TEST(Dim, SurvivesSplittingAndMergingHeads) {
  EXPECT_EQ(result_shape("%x: float32[n,t,8]", "%y = Reshape(%x, int32[2]{-1, 4})"), "[2*s1*s0,4]");
  EXPECT_EQ(result_shape("%x: float32[n,4]", "%y = ConcatV2(%x, %x, int32[]{0})"), "[2*s0,4]");
  EXPECT_EQ(result_shape("%x: float32[6*n,4]", "%z, %y = Split(int32[]{0}, %x) {num_split=2}"),
            "[3*s0,4]");
}

// When t is 0, TensorFlow takes the -1 for 1.
TEST(Dim, IsNotFactoredBesideASizeThatMayBeZero) {
  EXPECT_EQ(result_shape("%x: float32[n*t], %like: float32[t]",
                         R"ir(%y = ReshapeToSizes(%x, %like) {sizes="-1, size(1,0)"})ir"),
            "[s2,s0]");
}

}  // namespace
}  // namespace fuseline::ops

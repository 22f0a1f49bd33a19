#include "passes/dense/dense_passes.h"
#include "support/rewrites.h"
#include "support/tensors.h"

namespace fuseline::passes {
namespace {

TEST(EinsumFusion, AProjectionToHeadsTakesItsBiasAndActivation) {
  EXPECT_TRUE(test::rewrites(fuse_dense_layers, R"((%x: float32[n,t,1]) {
    %p = Einsum(%x, float32[1,2,2]{1, 2, 3, 4}) {equation="abc,cde->abde"}
    %s = AddV2(%p, float32[2]{5, 6})
    %y = Relu(%s)
    yield %y
  })",
                             R"ir((%x: float32[n,t,1]) {
    %d = Dense(%x, float32[1,4]{1, 2, 3, 4}, float32[4]{5, 6, 5, 6}) {activation="relu", has_bias=true}
    %y = ReshapeToSizes(%d) {sizes="size(0,0), size(0,1), 2, 2"}
    yield %y
  })ir"));
}

TEST(EinsumFusion, WeightsMayComeFirstBeforeColumnVectors) {
  EXPECT_TRUE(test::rewrites(fuse_dense_layers, R"((%x: float32[n,2,1]) {
    %p = Einsum(float32[2,2]{1, 2, 3, 4}, %x) {equation="ij,bjk->bik"}
    %y = Tanh(%p)
    yield %y
  })",
                             R"((%x: float32[n,2,1]) {
    %rows = Squeeze(%x) {squeeze_dims=[2]}
    %d = Dense(%rows, float32[2,2]{1, 3, 2, 4}) {activation="tanh"}
    %y = ExpandDims(%d, int32[]{2})
    yield %y
  })"));
}

TEST(EinsumFusion, StillRefusesHeadsOfOtherSizes) {
  const std::string_view text = R"((%x: float32[n,h,d]) {
    %y = Einsum(%x, float32[2,3,5]{...}) {equation="bhd,hde->be"}
    yield %y
  })";
  EXPECT_EQ(test::count_ops(*test::after_pass(fuse_dense_layers, text), "Dense"), 1);
  for (const char* x : {"float32[4,2,3]{...}", "float32[4,3,2]{...}", "float32[0,2,3]{}"}) {
    EXPECT_TRUE(test::keeps_answers(fuse_dense_layers, text, {test::tensor(x)}));
  }
}

TEST(EinsumFusion, LeavesWhatMovesAxesOrHasWeightsForEachHead) {
  EXPECT_TRUE(test::leaves_alone(fuse_dense_layers, R"((%x: float32[n,2,3]) {
    %moved = Einsum(%x, float32[3,5]{...}) {equation="bhd,de->beh"}
    %each = Einsum(%x, float32[2,3,5]{...}) {equation="bhd,hde->bhe"}
    %inner = Einsum(float32[5,2]{...}, %x) {equation="ij,bjk->bik"}
    %summed = Einsum(%x, float32[3,5]{...}) {equation="bhd,de->be"}
    yield %moved, %each, %inner, %summed
  })"));
}

}  // namespace
}  // namespace fuseline::passes

#include <string>

#include "passes/dense/dense_passes.h"
#include "support/rewrites.h"
#include "support/tensors.h"

namespace fuseline::passes {
namespace {

using test::after_pass;
using test::count_ops;
using test::keeps_answers;
using test::leaves_alone;
using test::rewrites;
using test::tensor;

TEST(DenseFusion, TakesProductBiasAndActivation) {
  EXPECT_TRUE(rewrites(fuse_dense_layers, R"((%x: float32[n,2]) {
    %p = MatMul(%x, float32[1,2]{1, 2}) {transpose_b=true}
    %s = BiasAdd(%p, float32[1]{3})
    %y = LeakyRelu(%s) {alpha=0.5}
    yield %y
  })",
                       R"((%x: float32[n,2]) {
    %y = Dense(%x, float32[2,1]{1, 2}, float32[1]{3}) {activation="leaky_relu", alpha=0.5, has_bias=true}
    yield %y
  })"));
}

TEST(DenseFusion, KeepsASumThatIsReadTwice) {
  EXPECT_TRUE(leaves_alone(fuse_dense_layers, R"((%x: float32[n,2]) {
    %s = Dense(%x, float32[2,3]{...})
    %y = Relu(%s)
    yield %y, %s
  })"));
}

TEST(DenseFusion, LeavesATermThatEnlargesTheProduct) {
  EXPECT_TRUE(leaves_alone(fuse_dense_layers, R"((%x: float32[n,2], %r: float32[m,3]) {
    %s = Dense(%x, float32[2,1]{...})
    %y = AddV2(%s, float32[3]{...})
    %t = Dense(%x, float32[2,3]{...})
    %z = AddV2(%t, %r)
    yield %y, %z
  })"));
}

TEST(DenseFusion, LeavesAMaximumThatIsNoLeakyRelu) {
  EXPECT_TRUE(leaves_alone(fuse_dense_layers, R"((%x: float32[n,2]) {
    %s = Dense(%x, float32[2,3]{...})
    %steeper = Mul(%s, float32[]{2})
    %y = Maximum(%steeper, %s)
    yield %y
  })"));
}

TEST(DenseFusion, StillRefusesAnInputOfTheWrongRank) {
  const std::string_view text = R"((%x: float32[*]) {
    %y = MatMul(%x, float32[2,3]{...})
    yield %y
  })";
  EXPECT_TRUE(keeps_answers(fuse_dense_layers, text, {tensor("float32[4,2]{...}")}));
  EXPECT_TRUE(keeps_answers(fuse_dense_layers, text, {tensor("float32[4,4,2]{...}")}));
}

std::string tensordot(const std::string& result_shape) {
  return R"((%x: float32[n,5,2]) {
    %flat = Reshape(%x, int32[2]{-1, 2})
    %p = Dense(%flat, float32[2,2]{1, 2, 3, 4})
    %y = Reshape(%p, int32[3]{)" +
         result_shape + R"(})
    yield %y
  })";
}

TEST(DenseFusion, TakesReshapesThatUndoEachOther) {
  EXPECT_TRUE(rewrites(fuse_dense_layers, tensordot("-1, 5, 2"), R"((%x: float32[n,5,2]) {
    %y = Dense(%x, float32[2,2]{1, 2, 3, 4})
    yield %y
  })"));
  EXPECT_TRUE(leaves_alone(fuse_dense_layers, tensordot("5, -1, 2")));
}

// The number of rows is the `reduction` of the leading sizes.
std::string flattened_by(const std::string& reduction) {
  return R"((%x: float32[n,t,2]) {
    %shape = Shape(%x)
    %leading = Slice(%shape, int32[1]{0}, int32[1]{2})
    %rows = )" +
         reduction + R"((%leading, int32[1]{0})
    %sizes = Pack(%rows, int32[]{2})
    %flat = Reshape(%x, %sizes)
    %p = Dense(%flat, float32[2,2]{1, 2, 3, 4})
    %y = Reshape(%p, %shape)
    yield %y
  })";
}

TEST(DenseFusion, TakesAFlatteningOnlyIfItIsSureToFit) {
  EXPECT_EQ(count_ops(*after_pass(fuse_dense_layers, flattened_by("Prod")), "Reshape"), 0);
  EXPECT_TRUE(leaves_alone(fuse_dense_layers, flattened_by("Max")));
}

TEST(BatchNormFolding, GoesIntoTheProductBefore) {
  EXPECT_TRUE(rewrites(fuse_dense_layers, R"((%x: float32[n,1]) {
    %p = MatMul(%x, float32[1,2]{1, 2})
    %centred = Sub(%p, float32[2]{1, 3})
    %scaled = Mul(%centred, float32[2]{10, 100})
    %y = Sub(float32[]{5}, %scaled)
    yield %y
  })",
                       R"((%x: float32[n,1]) {
    %y = Dense(%x, float32[1,2]{1, 2}, float32[2]{15, 305}, float32[2]{-10, -100}) {has_bias=true, has_scale=true}
    yield %y
  })"));
}

std::string shifted_before_product(const std::string& width, const std::string& shift) {
  return "(%x: float32[n," + width + R"(]) {
    %scaled = Mul(%x, float32[2]{2, 3})
    %shifted = AddV2(%scaled, float32[]{)" +
         shift + R"(})
    %y = Dense(%shifted, float32[2,1]{10, 100})
    yield %y
  })";
}

TEST(BatchNormFolding, GoesIntoTheProductAfter) {
  EXPECT_TRUE(rewrites(fuse_dense_layers, shifted_before_product("2", "1"), R"((%x: float32[n,2]) {
    %y = Dense(%x, float32[2,1]{20, 300}, float32[1]{110}) {has_bias=true}
    yield %y
  })"));
  EXPECT_TRUE(leaves_alone(fuse_dense_layers, shifted_before_product("2", "1000000")));
  // Here the scale also widens its input, so it has to stay.
  EXPECT_EQ(count_ops(*after_pass(fuse_dense_layers, shifted_before_product("1", "1")), "Mul"), 1);
}

std::string normalised_convolution(const std::string& is_training) {
  return R"((%x: float32[n,3,3,2]) {
    %c = Conv2D(%x, float32[2,2,2,2]{...}) {strides=[1, 1, 1, 1], padding="SAME"}
    %y, %a, %b, %d, %e, %f = FusedBatchNormV3(%c, float32[2]{2, 3}, float32[2]{4, 5}, float32[2]{1, -1}, float32[2]{4, 9}) {is_training=)" +
         is_training + R"(}
    yield %y
  })";
}

TEST(BatchNormFolding, GoesIntoAConvolutionUnlessItIsTraining) {
  const std::string text = normalised_convolution("false");
  const auto graph = after_pass(fuse_dense_layers, text);
  EXPECT_EQ(count_ops(*graph, "FusedBatchNormV3") + count_ops(*graph, "Mul"), 0);
  EXPECT_TRUE(keeps_answers(fuse_dense_layers, text, {tensor("float32[2,3,3,2]{...}")}));
  EXPECT_TRUE(leaves_alone(fuse_dense_layers, normalised_convolution("true")));
}

std::string moments(const std::string& mean_axis, const std::string& variance_axis) {
  return R"((%x: float32[2,2]) {
    %mean = Mean(%x, int32[1]{)" +
         mean_axis + R"(}) {keep_dims=true}
    %squares = SquaredDifference(%x, %mean)
    %variance = Mean(%squares, int32[1]{)" +
         variance_axis + R"(}) {keep_dims=true}
    %padded = AddV2(%variance, float32[]{0.25})
    %inverse = Rsqrt(%padded)
    %factor = Mul(%inverse, float32[2]{2, 3})
    %scaled = Mul(%x, %factor)
    %moved = Mul(%mean, %factor)
    %shift = Sub(float32[2]{4, 5}, %moved)
    %y = AddV2(%scaled, %shift)
    yield %y
  })";
}

TEST(LayerNormFusion, TakesMomentsOfTheLastAxisOnly) {
  EXPECT_TRUE(rewrites(fuse_layer_norms, moments("1", "-1"), R"((%x: float32[2,2]) {
    %y = LayerNorm(%x, float32[2]{2, 3}, float32[2]{4, 5}) {epsilon=0.25}
    yield %y
  })"));
  EXPECT_TRUE(leaves_alone(fuse_layer_norms, moments("0", "0")));
  EXPECT_TRUE(leaves_alone(fuse_layer_norms, moments("1", "0")));
}

TEST(LayerNormFusion, LeavesAConstantThatAddsAnAxis) {
  std::string text = moments("1", "1");
  const std::string_view inverse = "%inverse = Rsqrt(%padded)";
  text.replace(text.find(inverse), inverse.size(),
               "%root = Pow(%padded, float32[1,1,1]{0.5})\n%inverse = Reciprocal(%root)");
  EXPECT_TRUE(leaves_alone(fuse_layer_norms, text));
}

constexpr std::string_view kGatedUpdate =
    R"((%gates: float32[a,6], %state: float32[b,3], %score: float32[c,1]) {
  %z, %candidate = Split(int32[]{1}, %gates) {num_split=2}
  %open = Sigmoid(%z)
  %update = Mul(%open, %score)
  %rest = Sub(float32[]{1}, %update)
  %kept = Mul(%rest, %state)
  %new = Mul(%update, %candidate)
  %y = AddV2(%kept, %new)
  yield %y
})";

TEST(ElementwiseFusion, TakesAGatedUpdateWithItsSplit) {
  const auto graph = after_pass(fuse_elementwise_chains, kGatedUpdate);
  const ir::Node& chain = *graph->root().results()[0]->node();
  EXPECT_TRUE(chain.is("ElementwiseChain"_op));
  EXPECT_EQ(chain.operand_count(), 4);
  EXPECT_EQ(count_ops(*graph, "Split"), 0);
  EXPECT_FALSE(fuse_elementwise_chains(*graph));
}

TEST(ElementwiseFusion, KeepsAnswersAndRefusalsForAnyBatches) {
  for (const std::string rows : {"0", "1", "2", "700"}) {
    for (const std::string other : {"1", "2", "700"}) {
      EXPECT_TRUE(keeps_answers(
          fuse_elementwise_chains, kGatedUpdate,
          {tensor("float32[" + rows + ",6]{...}"), tensor("float32[" + other + ",3]{...}"),
           tensor("float32[" + rows + ",1]{...}")}));
    }
  }
}

TEST(ElementwiseFusion, CutsALongChainIntoSeveral) {
  std::string text = "(%v0: float32[n], %mask: bool[n]) {\n";
  for (int i = 0; i < 40; ++i) {
    text += fmt::format("%t{0} = Tanh(%v{0})\n%v{1} = SelectV2(%mask, %t{0}, %v0)\n", i, i + 1);
  }
  text += "yield %v40\n}";
  EXPECT_GT(count_ops(*after_pass(fuse_elementwise_chains, text), "ElementwiseChain"), 1);
  EXPECT_TRUE(keeps_answers(fuse_elementwise_chains, text,
                            {tensor("float32[3]{...}"), tensor("bool[3]{true, false, true}")}));
}

TEST(ElementwiseFusion, LeavesSharedSmallerAndIntegerValues) {
  EXPECT_TRUE(
      leaves_alone(fuse_elementwise_chains, R"((%x: float32[n,4], %c: float32[n,1], %i: int32[n]) {
    %shared = Exp(%x)
    %column = Tanh(%c)
    %y = Mul(%shared, %column)
    %j = Neg(%i)
    %k = Abs(%j)
    yield %y, %shared, %k
  })"));
}

}  // namespace
}  // namespace fuseline::passes

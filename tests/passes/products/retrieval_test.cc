#include "passes/canonicalize.h"
#include "passes/products/product_passes.h"
#include "support/rewrites.h"
#include "support/tensors.h"

namespace fuseline::passes {
namespace {

std::string reason_for_declining(std::string_view text) {
  EXPECT_TRUE(test::leaves_alone(fuse_retrieval, text));
  const auto graph = test::after_pass(fuse_retrieval, text);
  for (const ir::Node* node : graph->root().all_nodes()) {
    const ir::Notes* notes = node->notes_if_any();
    if (notes != nullptr && notes->near_miss) return notes->near_miss->reason;
  }
  return "";
}

TEST(RetrievalFusion, TakesCandidatesInRowsWithABias) {
  const std::string_view before = R"((%q: float32[n,3], %c: float32[9,3], %b: float32[9]) {
    %p = MatMul(%q, %c) {transpose_b=true}
    %s = AddV2(%b, %p)
    %best, %at = TopKV2(%s, int32[]{4})
    yield %best, %at
  })";
  EXPECT_TRUE(test::rewrites(fuse_retrieval, before,
                             R"((%q: float32[n,3], %c: float32[9,3], %b: float32[9]) {
    %best, %at = TopKProduct(%q, %c, int32[]{4}, %b) {transposed=true}
    yield %best, %at
  })"));
  EXPECT_TRUE(
      test::keeps_answers(fuse_retrieval, before,
                          {test::tensor("float32[5,3]{...}"), test::tensor("float32[9,3]{...}"),
                           test::tensor("float32[9]{...}")}));
}

TEST(RetrievalFusion, TakesADenseLayer) {
  EXPECT_TRUE(test::rewrites(fuse_retrieval, R"((%q: float32[n,t,3], %w: float32[3,9]) {
    %s = Dense(%q, %w)
    %best, %at = TopK(%s) {k=2}
    yield %at
  })",
                             R"((%q: float32[n,t,3], %w: float32[3,9]) {
    %best, %at = TopKProduct(%q, %w, int64[]{2})
    yield %at
  })"));
}

TEST(RetrievalFusion, SaysWhyItDeclines) {
  EXPECT_EQ(reason_for_declining(R"((%q: float32[n,3]) {
    %s = Dense(%q, float32[3,9]{...})
    %best, %at = TopKV2(%s, int32[]{4})
    yield %at, %s
  })"),
            "all the scores are needed elsewhere");
  EXPECT_EQ(reason_for_declining(R"((%q: float32[n,3]) {
    %s = Dense(%q, float32[3,9]{...})
    %p = Softmax(%s)
    %best, %at = TopKV2(%p, int32[]{4})
    yield %at
  })"),
            "the scores pass through Softmax before the top k are taken");
  EXPECT_EQ(reason_for_declining(R"((%q: float32[n,3]) {
    %s = Dense(%q, float32[3,9]{...}) {activation="relu"}
    %best, %at = TopKV2(%s, int32[]{4})
    yield %at
  })"),
            "the scores are changed by more than a bias before the top k are taken");
}

TEST(RetrievalFusion, ALargeIndexIsNotTransposed) {
  const auto graph = test::after_pass(canonicalize, R"((%q: float32[n,8]) {
    %t = Transpose(float32[140000,8]{1}, int32[2]{1, 0})
    %s = MatMul(%q, %t)
    yield %s
  })");
  const ir::Node& product = *graph->root().results()[0]->node();
  EXPECT_TRUE(product.attrs().get<bool>("transpose_b"));
  EXPECT_EQ(product.operand("b"_in)->constant()->shape(), (Shape{140000, 8}));
}

}  // namespace
}  // namespace fuseline::passes

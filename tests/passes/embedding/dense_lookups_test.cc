// Lookups of dense ids: padded ones, one for each row, and one-hot vectors.
#include <gtest/gtest.h>

#include <string>

#include "passes/embedding/group_pass.h"
#include "passes/embedding/lookup_pass.h"
#include "passes/embedding/one_hot_pass.h"
#include "support/rewrites.h"
#include "support/tensors.h"

namespace fuseline::passes::dense_lookups {
namespace {

using test::after_pass;
using test::count_ops;
using test::keeps_answers;
using test::leaves_alone;
using test::rewrites;
using test::tensor;

// A graph that yields %out. The first row of %spoilt is not finite.
std::string graph(const std::string& body) {
  std::string text = R"((%ids: int32[?,?], %weights: float32[?,?], %mask: bool[?,?], %id: int32[?],
                         %x: float32[?,2]) {)" +
                     body + "\nyield %out\n}";
  for (const auto& [name, constant] :
       {std::pair<std::string, std::string>{"%table", "float32[4,2]{1, 2, 3, 5, 8, 13, 21, 34}"},
        {"%spoilt", "float32[4,2]{inf, nan, 3, 5, 8, 13, 21, 34}"}}) {
    for (std::size_t at = 0; (at = text.find(name)) != std::string::npos;)
      text.replace(at, name.size(), constant);
  }
  return text;
}

std::string replaced(std::string text, const std::string& old_text, const std::string& new_text) {
  return text.replace(text.find(old_text), old_text.size(), new_text);
}

// Changes one input at a time: bad ids, also under the mask, and shapes that broadcast or do not.
void expect_same_answers(test::PassFunction pass, const std::string& body) {
  const std::vector<std::vector<const char*>> choices{
      {"int32[2,3]{3, 1, 0, 2, 2, 0}", "int32[2,3]{3, 1, 4, 2, 2, 0}", "int32[1,3]{0, 1, 2}",
       "int32[2,3]{3, -4, -1, 2, 2, 0}", "int32[2,3]{3, 1, -5, 2, 2, 0}", "int32[2,1]{3, 0}",
       "int32[2,0]{}", "int32[0,3]{}", "int32[1,1]{9}"},
      {"float32[2,3]{2, 0.5, 0, -1, 3, 0}", "float32[1,3]{1, 2, 3}", "float32[2,1]{2, 3}",
       "float32[3,3]{...}", "float32[0,3]{}", "float32[2,0]{}"},
      {"bool[2,3]{true, true, false, false, false, false}", "bool[1,1]{true}", "bool[2,2]{...}"},
      {"int32[2]{3, 0}", "int32[2]{-1, -4}", "int32[2]{-5, 0}", "int32[2]{4, 0}", "int32[1]{2}"},
      {"float32[2,2]{...}", "float32[1,2]{...}"}};
  for (const char* ids : choices[0]) {
    for (std::size_t changed = 1; changed < choices.size(); ++changed) {
      for (const char* choice : choices[changed]) {
        std::vector<Tensor> inputs{tensor(ids)};
        for (std::size_t i = 1; i < choices.size(); ++i)
          inputs.push_back(tensor(i == changed ? choice : choices[i][0]));
        ASSERT_TRUE(keeps_answers(pass, graph(body), inputs)) << body << ids << choice;
      }
    }
  }
}

void expect_fusion(test::PassFunction pass, const std::string& body, const std::string& fused) {
  EXPECT_TRUE(rewrites(pass, graph(body), graph(fused)));
  expect_same_answers(pass, body);
}

std::string near_miss(test::PassFunction pass, const std::string& body) {
  EXPECT_TRUE(leaves_alone(pass, graph(body)));
  const auto after = after_pass(pass, graph(body));
  for (const ir::Node* node : after->root().all_nodes()) {
    const ir::Notes* notes = node->notes_if_any();
    if (notes != nullptr && notes->near_miss) return notes->near_miss->reason;
  }
  return "";
}

constexpr const char* kWeighted = R"(
    %rows = GatherV2(%spoilt, %ids, int32[]{0})
    %column = ExpandDims(%weights, int32[]{2})
    %tiled = Tile(%column, int32[3]{1, 1, 2})
    %scaled = Mul(%tiled, %rows)
    %out = Sum(%scaled, int32[]{1}))";

constexpr const char* kMasked = R"(
    %rows = GatherV2(%spoilt, %ids, int32[]{0})
    %flags = ExpandDims(%mask, int32[]{2})
    %kept = SelectV2(%flags, %rows, float32[]{0})
    %out = Sum(%kept, int32[1]{-2}))";

TEST(PaddedLookups, MultiplyEvenByZeroWeights) {
  expect_fusion(fuse_embedding_lookups, kWeighted,
                R"(%out = EmbeddingBag(%ids, %weights, %spoilt) {rows="padded", weighted=true})");
}

TEST(PaddedLookups, SkipMaskedRowsAndStillCheckTheirIds) {
  expect_fusion(fuse_embedding_lookups, kMasked,
                R"(%out = EmbeddingBag(%ids, %mask, %spoilt) {rows="masked"})");
  expect_fusion(fuse_embedding_lookups,
                replaced(kMasked, "%rows, float32[]{0}", "float32[]{0}, %rows"), R"(
    %counted = LogicalNot(%mask)
    %out = EmbeddingBag(%ids, %counted, %spoilt) {rows="masked"})");
}

TEST(PaddedLookups, TakeAMeanOfWrappedIds) {
  const std::string mean = R"(
    %is_negative = Less(%ids, int32[]{0})
    %shifted = AddV2(%ids, int32[]{4})
    %wrapped = SelectV2(%is_negative, %shifted, %ids)
    %rows = GatherV2(%table, %wrapped, int32[]{0})
    %out = Mean(%rows, int32[]{1}) {keep_dims=true})";
  expect_fusion(fuse_embedding_lookups, mean, R"(
    %bag = EmbeddingBag(%ids, %table) {rows="padded", wrap_ids=true, combiner="mean", empty_row="nan"}
    %out = ExpandDims(%bag, int32[]{1}))");
  const std::string other_shift = replaced(mean, "int32[]{4}", "int32[]{3}");
  EXPECT_EQ(count_ops(*after_pass(fuse_embedding_lookups, graph(other_shift)), "SelectV2"), 1);
  expect_same_answers(fuse_embedding_lookups, other_shift);
}

TEST(PaddedLookups, SayWhyNot) {
  const auto why = [](const char* body, const char* old_text, const char* new_text) {
    return near_miss(fuse_embedding_lookups, replaced(body, old_text, new_text));
  };
  EXPECT_EQ(why(kWeighted, "Sum", "Max"), "expected a sum or a mean of the rows, found Max");
  EXPECT_EQ(why(kWeighted, "Sum", "Mean"),
            "a mean that counts the padding needs a fixed number of ids");
  EXPECT_EQ(why(kWeighted, "{1, 1, 2}", "{1, 2, 2}"),
            "expected one weight for each id, found float32[?,?,2]");
  EXPECT_EQ(why(kWeighted, "Mul(%tiled", "Mul(%rows"),
            "something else reads the rows before they are pooled");
  EXPECT_EQ(why(kMasked, "float32[]{0}", "float32[]{1}"),
            "expected the masked rows to become zeros");
  EXPECT_EQ(why(kWeighted, "%scaled, int32[]{1}", "%scaled, int32[]{2}"), "");
}

constexpr const char* kTwoReads = R"(
    %is_negative = Less(%id, int32[]{0})
    %shifted = AddV2(int32[]{4}, %id)
    %wrapped = SelectV2(%is_negative, %shifted, %id)
    %a = GatherV2(%table, %wrapped, int32[]{0})
    %b = GatherV2(%spoilt, %id, int32[]{0})
)";

TEST(OneIdLookups, RunAsOneOpWithTheirJoin) {
  const std::string reads = kTwoReads;
  expect_fusion(group_embedding_bags, reads + "%out = Pack(%x, %a, %b) {axis=1}", R"(
    %joined = EmbeddingBagGroup(%x, %id, %table, %id, %spoilt)
        {join="concat", parts=[-1, 0, 1], names=["", "a", "b"], kind0_rows="one_per_row",
         kind0_wrap_ids=true, kind1_rows="one_per_row"}
    %out = Reshape(%joined, int32[3]{-1, 3, 2}))");
  for (const char* join : {"%out = ConcatV2(%a, %x, %a, int32[]{1})", "%out = AddN(%a, %a)",
                           "%sum = AddV2(%x, %a) %out = AddV2(%sum, %b)"}) {
    const auto after = after_pass(group_embedding_bags, graph(reads + join));
    EXPECT_EQ(after->root().results()[0]->node()->op_name(), "EmbeddingBagGroup");
    expect_same_answers(group_embedding_bags, reads + join);
  }
  EXPECT_TRUE(
      leaves_alone(group_embedding_bags, graph(reads + "%out = ConcatV2(%a, %b, int32[]{0})")));
}

TEST(OneIdLookups, JoinAlongAnAxisOfOneOrFlattened) {
  const std::string reads = R"(
    %column = ExpandDims(%id, int32[]{1})
    %a = GatherV2(%table, %column, int32[]{0})
    %b = GatherV2(%spoilt, %column, int32[]{0})
  )";
  const std::string group = R"(
    %column = ExpandDims(%id, int32[]{1})
    %joined = EmbeddingBagGroup(%column, %table, %column, %spoilt)
        {join="concat", parts=[0, 0], names=["a", "b"], kind0_rows="one_per_row"}
  )";
  expect_fusion(group_embedding_bags, reads + "%out = ConcatV2(%a, %b, int32[]{1})",
                group + "%out = Reshape(%joined, int32[3]{-1, 2, 2})");
  expect_fusion(group_embedding_bags, reads + R"(
    %flat_a = Reshape(%a, int32[2]{-1, 2})
    %flat_b = Squeeze(%b) {squeeze_dims=[1]}
    %out = ConcatV2(%flat_a, %flat_b, int32[]{1}))",
                replaced(replaced(group, "%joined", "%out"), "one_per_row", "padded"));
}

constexpr const char* kHotProduct = R"(
    %single = OneHot(%id, int32[]{2}, float32[]{1}, float32[]{0})
    %several = DenseBincount(%ids, int32[]{3}, float32[0]{}) {binary_output=true}
    %input = ConcatV2(%single, %x, %several, int32[]{1})
    %out = MatMul(%input, float32[7,1]{1, 2, 4, 8, 16, 32, 64}))";

TEST(OneHotProducts, SumTheRowsThatAreNamed) {
  expect_fusion(fuse_one_hot_products, kHotProduct, R"(
    %rest = MatMul(%x, float32[2,1]{4, 8})
    %single = EmbeddingBag(%id, float32[2,1]{1, 2})
        {rows="one_per_row", prune_ids=true, prune_large_ids=true}
    %several = EmbeddingBag(%ids, float32[3,1]{16, 32, 64})
        {rows="padded", prune_large_ids=true, prune_repeats=true}
    %out = AddN(%rest, %single, %several))");
  expect_same_answers(fuse_one_hot_products, replaced(kHotProduct, "true", "false"));
  expect_fusion(
      fuse_one_hot_products, R"(
    %hot = OneHot(%ids, int32[]{4}, float32[]{1}, float32[]{0})
    %counts = Sum(%hot, int32[]{1})
    %out = MatMul(%counts, %table))",
      R"(%out = EmbeddingBag(%ids, %table) {rows="padded", prune_ids=true, prune_large_ids=true})");
}

TEST(OneHotProducts, TakeRaggedCountsWhoseSplitsStartAtZero) {
  const std::string splits = R"(
    %count = Shape(%weights) {out_type=int64}
    %splits = ConcatV2(int64[1]{0}, %count, int32[]{0})
    %values = Reshape(%ids, int32[1]{-1})
  )";
  const std::string product = splits + R"(
    %counts = RaggedBincount(%splits, %values, int32[]{4}, int64[0]{}) {binary_output=true}
    %input = Cast(%counts) {DstT=float32}
    %out = MatMul(%input, %table))";
  expect_fusion(fuse_one_hot_products, product, splits + R"(
    %out = EmbeddingBag(%values, %splits, %table) {rows="splits", prune_large_ids=true, prune_repeats=true})");
  EXPECT_TRUE(
      leaves_alone(fuse_one_hot_products, graph(replaced(product, "int64[1]{0}", "int64[1]{1}"))));
}

TEST(OneHotProducts, LeaveWhatZerosWouldNotCancel) {
  EXPECT_EQ(near_miss(fuse_one_hot_products, replaced(kHotProduct, "64", "inf")),
            "the weights hold NaN or infinity, which the product multiplies by the zeros of its "
            "input");
  const std::string smoothed = replaced(kHotProduct, "float32[]{0}", "float32[]{0.1}");
  EXPECT_EQ(count_ops(*after_pass(fuse_one_hot_products, graph(smoothed)), "OneHot"), 1);
  expect_same_answers(fuse_one_hot_products, smoothed);
}

}  // namespace
}  // namespace fuseline::passes::dense_lookups

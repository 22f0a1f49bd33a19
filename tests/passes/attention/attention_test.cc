#include <algorithm>
#include <string>

#include "passes/attention/attention_pass.h"
#include "support/rewrites.h"
#include "support/tensors.h"

namespace fuseline::passes {
namespace {

using test::keeps_answers;
using test::leaves_alone;
using test::rewrites;
using test::tensor;

std::string reason_for(std::string_view text) {
  const auto graph = test::after_pass(fuse_attention, text);
  for (const ir::Node* node : graph->root().all_nodes()) {
    const ir::Notes* notes = node->notes_if_any();
    if (notes != nullptr && notes->near_miss) return notes->near_miss->reason;
  }
  return "";
}

TEST(AttentionFusion, ReadsHeadsThroughReshapesAndTransposes) {
  const std::string_view before = R"((%x: float32[n,5,6], %bias: float32[m,1,1,5]) {
    %heads = Reshape(%x, int32[4]{-1, 5, 2, 3})
    %rows = Transpose(%heads, int32[4]{0, 2, 1, 3})
    %columns = Transpose(%heads, int32[4]{0, 2, 3, 1})
    %dots = BatchMatMulV2(%rows, %columns)
    %scaled = RealDiv(%dots, float32[]{2})
    %biased = AddV2(%bias, %scaled)
    %weights = Softmax(%biased)
    %sums = BatchMatMulV2(%weights, %rows)
    %back = Transpose(%sums, int32[4]{0, 2, 1, 3})
    %y = Reshape(%back, int32[3]{-1, 5, 6})
    yield %y
  })";
  EXPECT_TRUE(rewrites(fuse_attention, before, R"((%x: float32[n,5,6], %bias: float32[m,1,1,5]) {
    %y = Attention(%x, %x, %x, %bias) {heads=2, scale=0.5, before=["add b__k"], fills=[0.0]}
    yield %y
  })"));
  for (const char* x : {"float32[3,5,6]{...}", "float32[1,5,6]{...}", "float32[0,5,6]{}"}) {
    for (const char* bias :
         {"float32[3,1,1,5]{...}", "float32[1,1,1,5]{...}", "float32[2,1,1,5]{...}"}) {
      EXPECT_TRUE(keeps_answers(fuse_attention, before, {tensor(x), tensor(bias)}));
    }
  }
}

TEST(AttentionFusion, KeepsTheSizesThatEinsumInsistsOn) {
  const std::string_view before =
      R"((%q: float32[a,t,2,3], %k: float32[b,s,2,3], %v: float32[c,u,2,4]) {
    %dots = Einsum(%k, %q) {equation="aecd,abcd->acbe"}
    %weights = Softmax(%dots)
    %y = Einsum(%weights, %v) {equation="acbe,aecd->abcd"}
    yield %y
  })";
  EXPECT_TRUE(rewrites(fuse_attention, before,
                       R"((%q: float32[a,t,2,3], %k: float32[b,s,2,3], %v: float32[c,u,2,4]) {
    %y = Attention(%q, %k, %v) {query="bqhd", key="BkHd", value="BkHe", result="bqhe"}
    yield %y
  })"));
  for (const char* k :
       {"float32[2,5,2,3]{...}", "float32[1,5,2,3]{...}", "float32[2,1,2,3]{...}"}) {
    for (const char* v :
         {"float32[2,5,2,4]{...}", "float32[1,5,2,4]{...}", "float32[2,1,2,4]{...}"}) {
      EXPECT_TRUE(keeps_answers(fuse_attention, before,
                                {tensor("float32[2,3,2,3]{...}"), tensor(k), tensor(v)}));
    }
  }
}

TEST(AttentionFusion, UnstacksHeadsAndTheirRepeatedMask) {
  const std::string_view before = R"((%x: float32[n,3,4], %real: bool[m,3]) {
    %a, %b = Split(int32[]{2}, %x) {num_split=2}
    %heads = ConcatV2(%a, %b, int32[]{0})
    %dots = BatchMatMulV2(%heads, %heads) {adj_y=true}
    %numbers = Cast(%real) {DstT=float32}
    %for_heads = Tile(%numbers, int32[2]{2, 1})
    %row = ExpandDims(%for_heads, int32[]{1})
    %for_queries = Tile(%row, int32[3]{1, 3, 1})
    %hidden = Equal(%for_queries, float32[]{0})
    %ones = OnesLike(%dots)
    %low = Mul(%ones, float32[]{-1e9})
    %masked = SelectV2(%hidden, %low, %dots)
    %weights = Softmax(%masked)
    %column = ExpandDims(%for_heads, int32[]{2})
    %asked = Mul(%weights, %column)
    %sums = BatchMatMulV2(%asked, %heads)
    %c, %d = Split(int32[]{0}, %sums) {num_split=2}
    %y = ConcatV2(%c, %d, int32[]{2})
    yield %y
  })";
  EXPECT_TRUE(rewrites(fuse_attention, before, R"((%x: float32[n,3,4], %real: bool[m,3]) {
    %y = Attention(%x, %x, %x, %real, %real) {heads=2, key="Bkd", value="Bke", before=["select Bk"], fills=[-1e9], after=["multiply Bq"]}
    yield %y
  })"));
  for (const char* real : {"bool[2,3]{true, false, true, false, false, false}", "bool[1,3]{...}"}) {
    EXPECT_TRUE(
        keeps_answers(fuse_attention, before, {tensor("float32[2,3,4]{...}"), tensor(real)}));
  }
}

TEST(AttentionFusion, TakesAJointMaskApart) {
  const std::string_view before = R"((%x: float32[n,2,4], %padding: bool[n,1,2]) {
    %dots = BatchMatMulV2(%x, %x) {adj_y=true}
    %sizes = Sizes(%x) {sizes="size(0,0), 2, 2"}
    %causal = BroadcastTo(bool[2,2]{true, false, true, true}, %sizes)
    %real = LogicalNot(%padding)
    %both = LogicalAnd(%real, %causal)
    %masked = SelectV2(%both, %dots, float32[]{-1e9})
    %weights = Softmax(%masked)
    %y = BatchMatMulV2(%weights, %x)
    yield %y
  })";
  EXPECT_TRUE(rewrites(fuse_attention, before, R"((%x: float32[n,2,4], %padding: bool[n,1,2]) {
    %y = Attention(%x, %x, %x, %padding, bool[2,2]{true, false, true, true}) {before=["select !b_k", "select qk"], fills=[-1e9, -1e9]}
    yield %y
  })"));
  EXPECT_TRUE(keeps_answers(
      fuse_attention, before,
      {tensor("float32[2,2,4]{...}"), tensor("bool[2,1,2]{true, false, false, true}")}));
}

// `middle` makes %read from %dots.
std::string attention_with(std::string_view middle, std::string_view outputs = "%y") {
  return fmt::format(R"((%x: float32[n,3,3]) {{
    %dots = BatchMatMulV2(%x, %x) {{adj_y=true}}
    {}
    %y = BatchMatMulV2(%read, %x)
    yield {}
  }})",
                     middle, outputs);
}

TEST(AttentionFusion, SaysWhyItLeavesANearMiss) {
  const std::pair<std::string, std::string_view> cases[] = {
      {attention_with("%read = Softmax(%dots)", "%y, %read"), "the weights are also an output"},
      {attention_with("%capped = Tanh(%dots)\n%read = Softmax(%capped)"),
       "not a scale, a bias or a mask"},
      {attention_with("%weights = Softmax(%dots)\n%read = Mul(%weights, %x)"),
       "which is not a mask"},
      {attention_with("%weights = Softmax(%dots)\n%read = Transpose(%weights, int32[3]{0, 2, 1})"),
       "does not sum values along the softmax's axis"},
  };
  for (const auto& [text, reason] : cases) {
    EXPECT_TRUE(leaves_alone(fuse_attention, text));
    EXPECT_NE(reason_for(text).find(reason), std::string::npos) << reason_for(text);
  }
}

// `end` makes the results from %block.
std::string block_with(std::string_view end) {
  return fmt::format(R"((%x: float32[n,2,4], %last: int32[n]) {{
    %query = Tanh(%x)
    %sums = Attention(%query, %x, %x, bool[2,2]{{true, false, true, true}}) {{before=["select qk"], fills=[-1e9]}}
    %block = AddV2(%sums, %x)
    {}
  }})",
                     end);
}

TEST(UnreadQueries, AreLeftOutForASlice) {
  const std::string before = block_with(
      "%y = StridedSlice(%block, int32[2]{0, -1}, int32[2]{0, 0}, int32[2]{1, 1}) "
      "{begin_mask=1, end_mask=1, shrink_axis_mask=2}\nyield %y");
  const auto graph = test::after_pass(fuse_attention, before);
  const auto nodes = graph->root().nodes();
  const auto attention = std::ranges::find(nodes, "Attention"_op, &ir::Node::op);
  EXPECT_TRUE((*attention)->output()->type().dim(1).is(1));
  EXPECT_TRUE(keeps_answers(fuse_attention, before,
                            {tensor("float32[3,2,4]{...}"), tensor("int32[3]{0}")}));
}

TEST(UnreadQueries, AreLeftOutForEachExample) {
  const std::string before =
      block_with("%y = GatherV2(%block, %last, int32[]{1}) {batch_dims=1}\nyield %y");
  EXPECT_TRUE(rewrites(fuse_attention, before, R"((%x: float32[n,2,4], %last: int32[n]) {
    %at = ExpandDims(%last, int32[]{1})
    %picked = GatherV2(%x, %at, int32[]{1}) {batch_dims=1}
    %query = Tanh(%picked)
    %mask_at = ExpandDims(%last, int32[]{1})
    %mask = GatherV2(bool[2,2]{true, false, true, true}, %mask_at, int32[]{0})
    %sums = Attention(%query, %x, %x, %mask) {before=["select bqk"], fills=[-1e9]}
    %residual_at = ExpandDims(%last, int32[]{1})
    %residual = GatherV2(%x, %residual_at, int32[]{1}) {batch_dims=1}
    %block = AddV2(%sums, %residual)
    %y = Squeeze(%block) {squeeze_dims=[1]}
    yield %y
  })"));
  for (const char* last : {"int32[3]{1, 0, 1}", "int32[3]{1, 2, 1}"}) {
    EXPECT_TRUE(
        keeps_answers(fuse_attention, before, {tensor("float32[3,2,4]{...}"), tensor(last)}));
  }
}

TEST(UnreadQueries, StayWhereSomethingElseReadsThem) {
  EXPECT_TRUE(leaves_alone(
      fuse_attention,
      block_with("%y = GatherV2(%block, %last, int32[]{1}) {batch_dims=1}\nyield %y, %sums")));
}

}  // namespace
}  // namespace fuseline::passes

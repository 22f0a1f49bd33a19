#include <gtest/gtest.h>

#include <string>

#include "graph/evaluator.h"
#include "passes/embedding/group_pass.h"
#include "passes/embedding/lookup_pass.h"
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

constexpr test::PassFunction kFuse = fuse_embedding_lookups;
constexpr test::PassFunction kGroup = group_embedding_bags;

// A graph over one sparse matrix of ids, which yields %out.
std::string graph(const std::string& body) {
  return R"((%indices: int64[n,2], %ids: int64[n], %shape: int64[2], %weights: float32[n], %table: float32[7,3]) {
  )" + body +
         "\nyield %out\n}";
}

std::string replaced(std::string text, const std::string& old_text, const std::string& new_text) {
  return text.replace(text.find(old_text), old_text.size(), new_text);
}

std::string first_column(const std::string& name, const std::string& matrix) {
  return name + " = StridedSlice(" + matrix +
         ", int32[2]{0, 0}, int32[2]{0, 1}, int32[2]{1, 1}) {begin_mask=1, end_mask=1, "
         "shrink_axis_mask=2}\n";
}

// Good entries with gaps, then entries that some or all forms refuse.
void expect_same_answers(const std::string& text) {
  const auto check = [&](const char* indices, const char* ids, const char* weights) {
    EXPECT_TRUE(keeps_answers(kFuse, text,
                              {tensor(indices), tensor(ids), tensor("int64[2]{5, 4}"),
                               tensor(weights), tensor("float32[7,3]{...}")}))
        << indices << ids;
  };
  const char* indices = "int64[4,2]{0, 0, 0, 1, 2, 0, 3, 0}";
  check(indices, "int64[4]{6, 1, 1, 3}", "float32[4]{1.5, -1.5, 2, 0}");
  check(indices, "int64[4]{6, -1, -1, 3}", "float32[4]{1, 2, 3, 4}");
  check(indices, "int64[4]{6, 7, 1, 3}", "float32[4]{1, 2, 3, 4}");
  check("int64[3,2]{2, 0, 0, 0, 2, 1}", "int64[3]{0, 1, 2}", "float32[3]{1, 2, 3}");
  check("int64[0,2]{}", "int64[0]{}", "float32[0]{}");
}

void expect_fusion(const std::string& body, const std::string& fused) {
  EXPECT_TRUE(rewrites(kFuse, graph(body), graph(fused)));
  expect_same_answers(graph(body));
}

std::string near_miss(const std::string& body) {
  const auto after = after_pass(kFuse, graph(body));
  for (const ir::Node* node : after->root().all_nodes()) {
    const ir::Notes* notes = node->notes_if_any();
    if (notes != nullptr && notes->near_miss) return notes->near_miss->reason;
  }
  return "";
}

std::string plain() {
  return first_column("%lookup/rows", "%indices") + R"(
    %lookup/distinct, %lookup/places = Unique(%ids)
    %lookup/found = GatherV2(%table, %lookup/distinct, int32[]{0})
    %out = SparseSegmentMean(%lookup/found, %lookup/places, %lookup/rows) @"lookup")";
}

std::string weighted_mean() {
  return first_column("%rows", "%indices") + R"(
    %found = GatherV2(%table, %ids, int32[]{0})
    %column = Reshape(%weights, int32[2]{-1, 1})
    %scaled = Mul(%found, %column)
    %sums = SegmentSum(%scaled, %rows)
    %totals = SegmentSum(%column, %rows)
    %out = RealDiv(%sums, %totals))";
}

constexpr const char* kPrune = R"(
    %valid = GreaterEqual(%ids, int64[]{0})
    %where = Where(%valid)
    %kept = Reshape(%where, int32[1]{-1})
    %kept_indices = GatherV2(%indices, %kept, int32[]{0})
    %kept_ids = GatherV2(%ids, %kept, int32[]{0})
)";
constexpr const char* kFill = R"(
    %filled, %filled_ids, %is_empty, %unused = SparseFillEmptyRows(%kept_indices, %kept_ids, %shape, int64[]{0})
)";

std::string safe(const std::string& fill = kFill) {
  return kPrune + fill + first_column("%rows", "%filled") + R"(
    %sums = SparseSegmentSum(%table, %filled_ids, %rows)
    %flags = Reshape(%is_empty, int32[2]{-1, 1})
    %tiled = Tile(%flags, int32[2]{1, 3})
    %zeros = ZerosLike(%sums)
    %out = Select(%tiled, %zeros, %sums))";
}

constexpr const char* kSafeBag =
    R"(%out = EmbeddingBag(%ids, %indices, %shape, %table) {rows="row_ids", prune_ids=true})";

TEST(LookupPass, FusesTheCoreAndReportsItsRoles) {
  expect_fusion(plain(), R"(%out = EmbeddingBag(%ids, %indices, %table) {combiner="mean"})");
  const auto after = after_pass(kFuse, graph(plain()));
  const Fusion& record = after->root().results()[0]->node()->notes().fusions.at(0);
  EXPECT_EQ(record.scope, "lookup");
  EXPECT_EQ(record.replaced, 4);
  std::string roles;
  for (const FusionPort& port : record.inputs) roles += port.role + "=" + port.tensor_name + " ";
  EXPECT_EQ(roles, "params=table:0 ids=ids:0 indices=indices:0 ");
}

TEST(LookupPass, PoolsOnceForTwoReaders) {
  const std::string body = replaced(plain(), "%out =", "%mean =") + R"(
    %same = Reshape(%mean, int32[2]{-1, 3})
    %out = Mul(%same, %mean))";
  EXPECT_EQ(count_ops(*after_pass(kFuse, graph(body)), "EmbeddingBag"), 1);
}

TEST(LookupPass, SaysWhyALookAlikeStays) {
  const std::string largest = replaced(weighted_mean(), "SegmentSum(%scaled", "SegmentMax(%scaled");
  EXPECT_TRUE(leaves_alone(kFuse, graph(largest)));
  EXPECT_NE(near_miss(largest).find("found SegmentMax"), std::string::npos);

  const std::string squashed =
      replaced(plain(), "%out = SparseSegmentMean(%lookup/found",
               "%squashed = Tanh(%lookup/found)\n%out = SparseSegmentMean(%squashed");
  EXPECT_TRUE(leaves_alone(kFuse, graph(squashed)));
  EXPECT_NE(near_miss(squashed).find("found Tanh"), std::string::npos);
}

TEST(LookupPass, KeepsEachDivisionsAnswerForZeroWeight) {
  const std::string bag =
      R"(%out = EmbeddingBag(%ids, %indices, %weights, %table) {combiner="mean", weighted=true)";
  expect_fusion(weighted_mean(), bag + R"(, empty_row="nan", divide_no_nan=false})");
  expect_fusion(replaced(weighted_mean(), "RealDiv", "DivNoNan"), bag + "}");
}

TEST(LookupPass, LeavesADivisionByAnythingElse) {
  const std::string by_count = replaced(weighted_mean(), "%totals = SegmentSum(%column",
                                        "%ones = OnesLike(%column)\n%totals = SegmentSum(%ones");
  EXPECT_EQ(count_ops(*after_pass(kFuse, graph(by_count)), "RealDiv"), 1);
  expect_same_answers(graph(by_count));
}

TEST(LookupPass, DoesNotTakeTheRowsOfAVectorTableForTheWeights) {
  const std::string by_rows = graph(first_column("%rows", "%indices") + R"(
    %found = GatherV2(float32[7]{1, 2, 3, 4, 5, 6, 7}, %ids, int32[]{0})
    %scaled = Mul(%found, %weights)
    %sums = SegmentSum(%scaled, %rows)
    %totals = SegmentSum(%found, %rows)
    %out = DivNoNan(%sums, %totals))");
  EXPECT_EQ(count_ops(*after_pass(kFuse, by_rows), "DivNoNan"), 1);
  expect_same_answers(by_rows);
}

TEST(LookupPass, KeepsAReshapeThatMayRefuse) {
  for (const std::string& body :
       {replaced(weighted_mean(), "int32[2]{-1, 1}", "int32[2]{3, 1}"),
        replaced(safe(), "%where, int32[1]{-1}", "%where, int32[1]{3}"),
        replaced(safe(), "%is_empty, int32[2]{-1, 1}", "%is_empty, int32[2]{2, 1}")}) {
    EXPECT_GE(count_ops(*after_pass(kFuse, graph(body)), "Reshape"), 1) << body;
    expect_same_answers(graph(body));
  }
}

TEST(LookupPass, AbsorbsPruningFillingAndZeroing) { expect_fusion(safe(), kSafeBag); }

TEST(LookupPass, AbsorbsTheFillOfTensorFlow11) {
  const std::string fill = first_column("%used", "%kept_indices") + R"(
    %count = StridedSlice(%shape, int32[1]{0}, int32[1]{1}, int32[1]{1}) {shrink_axis_mask=1}
    %count32 = Cast(%count) {DstT=int32}
    %all32 = Range(int32[]{0}, %count32, int32[]{1})
    %all = Cast(%all32) {DstT=int64}
    %empty, %unused = ListDiff(%all, %used)
    %length = ExpandDims(%count, int32[]{0})
    %is_empty = SparseToDense(%empty, %length, bool[]{true}, bool[]{false})
    %column = Reshape(%empty, int32[2]{-1, 1})
    %firsts = ZerosLike(%column)
    %extra = ConcatV2(%column, %firsts, int32[]{1})
    %how_many = Shape(%empty)
    %extra_ids = Fill(%how_many, int64[]{0})
    %joined = ConcatV2(%kept_indices, %extra, int32[]{0})
    %joined_ids = ConcatV2(%kept_ids, %extra_ids, int32[]{0})
    %filled, %filled_ids = SparseReorder(%joined, %joined_ids, %shape)
  )";
  expect_fusion(safe(fill), kSafeBag);
}

TEST(LookupPass, LeavesWrappersThatDoSomethingElse) {
  const auto expect_kept = [](const std::string& body, std::string_view op_name) {
    EXPECT_EQ(count_ops(*after_pass(kFuse, graph(body)), op_name), 1) << op_name;
    expect_same_answers(graph(body));
  };
  expect_kept(replaced(safe(), "GreaterEqual(%ids, int64[]{0})", "GreaterEqual(%ids, int64[]{2})"),
              "Where");
  expect_kept(replaced(safe(), "%valid = GreaterEqual(%ids, int64[]{0})",
                       "%test = GreaterEqual(%ids, int64[]{0})\n"
                       "%valid = LogicalAnd(%test, bool[3]{true})"),
              "Where");
  expect_kept(replaced(safe(), "ZerosLike", "OnesLike"), "Select");
  expect_kept(replaced(safe(), "%zeros, %sums)", "%sums, %zeros)"), "Select");
  // The graph refuses this filler whenever a row is empty, although it zeroes the row.
  expect_kept(replaced(safe(), "%shape, int64[]{0}", "%shape, int64[]{7}"), "Select");
}

TEST(LookupPass, AbsorbsMaxNormOnlyOverWholeRows) {
  const std::string clipped = replaced(plain(), "%out = SparseSegmentMean(%lookup/found", R"(
    %squares = Mul(%lookup/found, %lookup/found)
    %total = Sum(%squares, int32[1]{1}) {keep_dims=true}
    %inverse = Rsqrt(%total)
    %factor = Minimum(%inverse, float32[]{2})
    %scaled = Mul(%lookup/found, float32[]{0.5})
    %clipped = Mul(%scaled, %factor)
    %out = SparseSegmentMean(%clipped)");
  expect_fusion(
      clipped,
      R"(%out = EmbeddingBag(%ids, %indices, %table) {combiner="mean", max_norm=float64[]{0.5}})");
  EXPECT_TRUE(leaves_alone(kFuse, graph(replaced(clipped, "int32[1]{1}", "int32[1]{0}"))));
  EXPECT_TRUE(leaves_alone(kFuse, graph(replaced(clipped, "float32[]{2}", "float32[]{3}"))));
  EXPECT_EQ(near_miss(replaced(clipped, "Rsqrt", "Sqrt")),
            "the rows are not clipped to a constant max_norm: expected Rsqrt, found Sqrt at factor "
            "(Minimum)");
}

TEST(LookupPass, ReadsShardsInPlace) {
  const std::string sharded =
      replaced(plain(), "%lookup/found = GatherV2(%table, %lookup/distinct, int32[]{0})", R"(
    %shard64 = FloorMod(%lookup/distinct, int64[]{2})
    %shard = Cast(%shard64) {DstT=int32}
    %place = FloorDiv(%lookup/distinct, int64[]{2})
    %place0, %place1 = DynamicPartition(%place, %shard) {num_partitions=2}
    %size = Size(%lookup/distinct)
    %entries = Range(int32[]{0}, %size, int32[]{1})
    %entries0, %entries1 = DynamicPartition(%entries, %shard) {num_partitions=2}
    %rows0 = GatherV2(%table, %place0, int32[]{0})
    %rows1 = GatherV2(float32[3,3]{2}, %place1, int32[]{0})
    %lookup/found = DynamicStitch(%entries0, %entries1, %rows0, %rows1))");
  expect_fusion(sharded, R"(%out = EmbeddingBag(%ids, %indices, %table, float32[3,3]{2})
                                   {combiner="mean", shards=2, partition="mod"})");
  EXPECT_TRUE(leaves_alone(kFuse, graph(replaced(sharded, "FloorDiv(%lookup/distinct, int64[]{2})",
                                                 "FloorDiv(%lookup/distinct, int64[]{3})"))));
  EXPECT_TRUE(
      leaves_alone(kFuse, graph(replaced(sharded, "Size(%lookup/distinct)", "Size(%ids)"))));
  EXPECT_EQ(near_miss(replaced(sharded, "%place = FloorDiv(%lookup/distinct, int64[]{2})", R"(
              %is_first = Less(%shard64, int64[]{1})
              %place = Select(%is_first, %lookup/distinct, %shard64))")),
            "the ids are not dealt to shards by div: expected Maximum, found FloorMod at is_first "
            "(Less)");
}

// Two bags and an ordinary matrix, which `join` brings together as %out.
std::string two_bags(const std::string& join) {
  return R"((%ids: int64[?], %a_limits: int64[?], %b_limits: int64[?], %dense: float32[?,3]) {
    %a = EmbeddingBag(%ids, %a_limits, float32[7,3]{1.5}) {rows="limits"}
    %b = EmbeddingBag(%ids, %b_limits, float32[5,3]{4}) {rows="limits", combiner="sqrtn"}
  )" + join +
         "\nyield %out\n}";
}

std::vector<Tensor> group_inputs(const char* ids, const char* b_limits) {
  return {tensor(ids), tensor("int64[2]{1, 3}"), tensor(b_limits), tensor("float32[2,3]{...}")};
}

TEST(GroupPass, WritesBagsIntoTheirConcatenation) {
  EXPECT_TRUE(rewrites(kGroup, two_bags("%out = ConcatV2(%a, %dense, %b, int32[]{1})"), R"(
    (%ids: int64[?], %a_limits: int64[?], %b_limits: int64[?], %dense: float32[?,3]) {
      %out = EmbeddingBagGroup(%ids, %a_limits, float32[7,3]{1.5}, %dense, %ids, %b_limits, float32[5,3]{4})
          {join="concat", parts=[0, -1, 1], names=["a", "", "b"], kind0_rows="limits", kind1_rows="limits",
           kind1_combiner="sqrtn"}
      yield %out
    })"));
}

TEST(GroupPass, KeepsAnswersBroadcastsAndRefusals) {
  for (const char* join :
       {"%out = ConcatV2(%a, %dense, %b, int32[]{1})", "%out = AddN(%a, %dense, %b)",
        "%sum = AddV2(%a, %dense)\n%out = AddV2(%b, %sum)"}) {
    const std::string text = two_bags(join);
    EXPECT_EQ(after_pass(kGroup, text)->root().results()[0]->node()->op_name(),
              "EmbeddingBagGroup");
    EXPECT_TRUE(keeps_answers(kGroup, text, group_inputs("int64[3]{0, 4, 2}", "int64[2]{3, 3}")));
    EXPECT_TRUE(keeps_answers(kGroup, text, group_inputs("int64[3]{0, 4, 2}", "int64[1]{3}")));
    EXPECT_TRUE(
        keeps_answers(kGroup, text, group_inputs("int64[3]{0, 4, 2}", "int64[3]{1, 2, 3}")));
    EXPECT_TRUE(keeps_answers(kGroup, text, group_inputs("int64[3]{0, 6, 2}", "int64[2]{3, 3}")));
  }
}

TEST(GroupPass, NamesTheColumnOfABadId) {
  const auto after = after_pass(kGroup, two_bags("%out = AddN(%a, %b)"));
  Context context;
  EXPECT_TRUE(test::refuses(
      [&] { ir::evaluate(*after, group_inputs("int64[3]{0, 6, 2}", "int64[2]{3, 3}"), context); },
      "b: id 6 is outside [0, 5)"));
}

TEST(GroupPass, LeavesOtherAxesAndBagsThatAreReadTwice) {
  EXPECT_TRUE(leaves_alone(kGroup, two_bags("%out = ConcatV2(%a, %b, int32[]{0})")));
  EXPECT_TRUE(leaves_alone(kGroup, two_bags("%sum = AddV2(%a, %b)\n%out = Mul(%sum, %a)")));
}

}  // namespace
}  // namespace fuseline::passes

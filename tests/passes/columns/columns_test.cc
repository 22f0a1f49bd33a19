#include <gtest/gtest.h>

#include <string>

#include "graph/builder.h"
#include "graph/evaluator.h"
#include "graph/text.h"
#include "ops/tables/table.h"
#include "passes/columns/columns.h"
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

constexpr test::PassFunction kFuse = fuse_feature_columns;
constexpr test::PassFunction kGroup = group_feature_columns;

// A graph of one argument, %x, which yields %out.
std::string graph(const std::string& type, const std::string& body) {
  return "(%x: " + type + ") {\n" + body + "\nyield %out\n}";
}

std::string replaced(std::string text, const std::string& old_text, const std::string& new_text) {
  return text.replace(text.find(old_text), old_text.size(), new_text);
}

int count_after_fusing(const std::string& text, std::string_view op_name) {
  return count_ops(*after_pass(kFuse, text), op_name);
}

TEST(FeatureColumns, SearchesKnownKeysInATable) {
  const std::string search = graph("string[n]", R"(
    %count = Size(%x)
    %shape = Pack(int32[]{4}, %count)
    %queries = BroadcastTo(%x, %shape)
    %keys = BroadcastTo(string[4,1]{"a", "b", "a", ""}, %shape)
    %matches = Equal(%queries, %keys)
    %positions = BroadcastTo(int64[4,1]{0, 1, 2, 3}, %shape)
    %found = SelectV2(%matches, %positions, int64[]{-1})
    %out = Max(%found, int32[]{0}))");
  EXPECT_EQ(count_after_fusing(search, "VocabularyIds"), 1);
  EXPECT_EQ(count_after_fusing(search, "Equal"), 0);
  EXPECT_TRUE(keeps_answers(kFuse, search, {tensor(R"(string[4]{"b", "c", "a", ""})")}));
  EXPECT_TRUE(keeps_answers(kFuse, search, {tensor("string[0]{}")}));
  EXPECT_TRUE(leaves_alone(kFuse, replaced(search, "int64[]{-1}", "int64[]{2}")));
  EXPECT_TRUE(leaves_alone(kFuse, replaced(search, "{0, 1, 2, 3}", "{2, 1, 0, 3}")));
  EXPECT_TRUE(leaves_alone(kFuse, replaced(search, "%found, int32[]{0}", "%found, int32[]{1}")));
}

TEST(FeatureColumns, HashesIntegersWithoutTheirText) {
  const std::string hashed = graph("int64[n]", R"(
    %text = AsString(%x) {width=-1}
    %out = StringToHashBucketFast(%text) {num_buckets=1000})");
  EXPECT_TRUE(rewrites(kFuse, hashed, graph("int64[n]", "%out = HashIds(%x) {buckets=[1000]}")));
  EXPECT_TRUE(keeps_answers(kFuse, hashed, {tensor("int64[3]{0, -12, 1099511627776}")}));
  EXPECT_EQ(count_after_fusing(replaced(hashed, "width=-1", "width=4"), "AsString"), 1);
}

TEST(FeatureColumns, FusesAnIdentityColumnWithADefault) {
  const std::string identity = graph("int64[n]", R"(
    %low = Less(%x, int64[]{0})
    %high = GreaterEqual(%x, int64[]{5})
    %outside = LogicalOr(%high, %low)
    %out = SelectV2(%outside, int64[]{2}, %x))");
  EXPECT_TRUE(rewrites(kFuse, identity,
                       graph("int64[n]", "%out = IdentityIds(%x) {count=[5], fallback=[2]}")));
  EXPECT_TRUE(keeps_answers(kFuse, identity, {tensor("int64[4]{-1, 0, 4, 5}")}));
  EXPECT_TRUE(leaves_alone(kFuse, replaced(identity, "int64[]{0}", "int64[]{1}")));
}

// The text form has no tables, so the first argument stands for one.
std::unique_ptr<ir::Graph> with_table(const std::string& text) {
  std::unique_ptr<ir::Graph> graph = ir::parse(text);
  const Tensor handle = ops::Table::make(
      "HashTableV2", {{"key_dtype", DType::kString}, {"value_dtype", DType::kInt64}}, {}, "words",
      nullptr);
  auto& table = Object::unwrap<ops::Table>(handle);
  table.initialize(tensor(R"(string[3]{"a", "b", "c"})"), tensor("int64[3]{0, 1, -1}"));
  table.seal();
  graph->root().argument(0)->replace_uses_with(graph->constant(handle));
  return graph;
}

TEST(FeatureColumns, AbsorbsTheBucketsOfUnknownWords) {
  const std::string vocabulary = R"((%table: resource[], %x: string[n], %other: string[n]) {
    %found = LookupTableFindV2(%table, %x, int64[]{-1})
    %hash = StringToHashBucketFast(%x) {num_buckets=7}
    %oov = AddV2(%hash, int64[]{3})
    %known = NotEqual(%found, int64[]{-1})
    %out = SelectV2(%known, %found, %oov)
    yield %out
  })";
  const auto selects_left = [](const std::string& text) {
    const std::vector<Tensor> inputs{Tensor(), tensor(R"(string[4]{"b", "c", "d", ""})"),
                                     tensor(R"(string[4]{"z"})")};
    const auto fused = with_table(text);
    fuse_feature_columns(*fused);
    Context context;
    EXPECT_TRUE(test::close(ir::evaluate(*fused, inputs, context)[0],
                            ir::evaluate(*with_table(text), inputs, context)[0]));
    return count_ops(*fused, "SelectV2");
  };
  EXPECT_EQ(selects_left(vocabulary), 0);
  EXPECT_EQ(selects_left(replaced(vocabulary, "Fast(%x)", "Fast(%other)")), 1);
  EXPECT_EQ(selects_left(replaced(vocabulary, "(%found, int64[]{-1})", "(%found, int64[]{1})")), 1);
}

constexpr const char* kSparseFromDense = R"(
  %present = NotEqual(%x, int64[]{-1})
  %indices = Where(%present)
  %ids = GatherNd(%x, %indices)
  %shape = Shape(%x) {out_type=int64}
)";

TEST(FeatureColumns, CountsIdsWithoutPaddingThem) {
  const std::string indicator = graph("int64[b,3]", std::string(kSparseFromDense) + R"(
    %padded = SparseToDense(%indices, %shape, %ids, int64[]{-1})
    %hot = OneHot(%padded, int32[]{4}, float32[]{1}, float32[]{0})
    %out = Sum(%hot, int32[1]{-2}))");
  EXPECT_TRUE(rewrites(kFuse, indicator, graph("int64[b,3]", R"(
    %ids, %unused = PresentValues(%x, int64[]{-1})
    %same, %limits = PresentValues(%x, int64[]{-1})
    %out = MultiHot(%ids, %limits) {depth=[4], weighted=[0]})")));
  EXPECT_TRUE(
      keeps_answers(kFuse, indicator, {tensor("int64[3,3]{1, -1, 1, -1, -1, -1, 4, -2, 3}")}));
  // Padding with an id that counts, and a shape that may not be the matrix's.
  EXPECT_EQ(
      count_after_fusing(replaced(indicator, "%ids, int64[]{-1}", "%ids, int64[]{0}"), "MultiHot"),
      0);
  EXPECT_EQ(count_after_fusing(replaced(indicator, "%indices, %shape", "%indices, int64[2]{9, 3}"),
                               "MultiHot"),
            0);
}

TEST(FeatureColumns, SumsTheWeightsOfAnIndicator) {
  const std::string indicator = graph("int64[b,3]", std::string(kSparseFromDense) + R"(
    %weights = Cast(%ids) {DstT=float32}
    %rows = StridedSlice(%indices, int32[2]{0, 0}, int32[2]{0, -1}, int32[2]{1, 1}) {begin_mask=3, end_mask=1}
    %column = ExpandDims(%ids, int32[]{1})
    %entries = ConcatV2(%rows, %column, int32[]{1})
    %count = GatherV2(%shape, int32[]{0}, int32[]{0})
    %size = Pack(%count, int64[]{4})
    %sorted, %moved = SparseReorder(%entries, %weights, %size)
    %kept, %kept_weights, %kept_size = SparseSlice(%sorted, %moved, %size, int64[2]{0, 0}, %size)
    %out = ScatterNd(%kept, %kept_weights, %kept_size))");
  EXPECT_EQ(count_after_fusing(indicator, "ScatterNd"), 0);
  EXPECT_TRUE(
      keeps_answers(kFuse, indicator, {tensor("int64[3,3]{2, -1, 2, -1, -1, -1, 4, -2, 3}")}));
  const std::string by_position =
      replaced(indicator, "int32[2]{0, 0}, int32[2]{0, -1}, int32[2]{1, 1}) {begin_mask=3",
               "int32[2]{0, 1}, int32[2]{0, 2}, int32[2]{1, 1}) {begin_mask=1");
  EXPECT_EQ(count_after_fusing(by_position, "ScatterNd"), 1);
}

TEST(FeatureColumns, KeepsTheGuardOfAnIdentityColumn) {
  const std::string guarded = R"((%x: int64[n]) {
    %below = Less(%x, int64[]{7})
    %all = All(%below, int32[1]{0})
    If(%all) () {
      yield
    } () {
      Assert(%all, %x) @"slot/in_range"
      yield
    }
    yield %x
  })";
  EXPECT_TRUE(rewrites(kFuse, guarded, R"((%x: int64[n]) {
    ExpectBounds(%x) {least=[-9223372036854775808], most=[6], guard=["slot/in_range"]}
    yield %x
  })"));
  EXPECT_TRUE(keeps_answers(kFuse, guarded, {tensor("int64[2]{-3, 6}")}));
  EXPECT_TRUE(keeps_answers(kFuse, guarded, {tensor("int64[2]{0, 7}")}));
  EXPECT_TRUE(leaves_alone(kFuse, replaced(guarded, "All(", "Any(")));
}

TEST(FeatureColumns, HashesAndPadsParsedFeaturesWithoutCoordinates) {
  const std::string padded = graph("string[b]", R"(
    %indices, %words, %shape = ParseExample(%x, string[0]{}, string[]{"u"}) {sparse_types=[string]}
    %ids = StringToHashBucketFast(%words) {num_buckets=9}
    %out = SparseToDense(%indices, %shape, %ids, int64[]{-1}))");
  EXPECT_TRUE(rewrites(kFuse, padded, graph("string[b]", R"(
    %indices, %ids, %shape, %limits = ParseExample(%x, string[0]{}, string[]{"u"}) {sparse_types=[string], column_buckets=[9]}
    %out = PaddedRows(%ids, %limits, int64[]{-1}) {width=[-1]})")));
  EXPECT_EQ(count_after_fusing(replaced(padded, "yield %out", "yield %out, %words"), "HashIds"), 1);
  EXPECT_EQ(count_after_fusing(replaced(padded, "(%indices, %shape", "(%indices, int64[2]{8, 1}"),
                               "PaddedRows"),
            0);
}

TEST(FeatureColumns, StandardisesNumericColumns) {
  const std::string numeric = graph("int64[b,1]", R"(
    %float = Cast(%x) {DstT=float32}
    %centred = Sub(%float, float32[]{2})
    %scaled = RealDiv(%centred, float32[1]{4})
    %out = ConcatV2(%scaled, %scaled, int32[]{1}))");
  EXPECT_TRUE(rewrites(kFuse, numeric, graph("int64[b,1]", R"(
    %scaled = NumericValues(%x) {shift=[2.0], scale=[4.0]}
    %out = ConcatV2(%scaled, %scaled, int32[]{1}))")));
  EXPECT_TRUE(keeps_answers(kFuse, numeric, {tensor("int64[2,1]{-3, 16777217}")}));
  EXPECT_TRUE(leaves_alone(kFuse, replaced(numeric, "float32[1]{4}", "float32[2]{4, 5}")));
}

TEST(FeatureColumns, DropsAReshapeThatKeepsTheRowsButStillRefusesNoRows) {
  const std::string reshaped = graph("int64[b,3]", std::string(kSparseFromDense) + R"(
    %rows = GatherV2(%shape, int32[]{0}, int32[]{0})
    %wanted = Pack(%rows, int64[]{-1})
    %out, %new_shape = SparseReshape(%indices, %shape, %wanted))");
  EXPECT_TRUE(rewrites(kFuse, reshaped, graph("int64[b,3]", R"(
    %present = NotEqual(%x, int64[]{-1})
    %out = Where(%present)
    ExpectRows(%x))")));
  EXPECT_TRUE(keeps_answers(kFuse, reshaped, {tensor("int64[2,3]{1, -1, 1, -1, 5, -1}")}));
  EXPECT_TRUE(keeps_answers(kFuse, reshaped, {tensor("int64[0,3]{}")}));
  EXPECT_EQ(count_after_fusing(replaced(reshaped, "%rows, int64[]{-1}", "int64[]{-1}, %rows"),
                               "SparseReshape"),
            1);
}

TEST(FeatureColumns, CarriesParsedFeaturesThroughACrossToTheBag) {
  const std::string crossed = graph("string[b]", R"(
    %i, %j, %u, %v, %s, %t = ParseExample(%x, string[0]{}, string[]{"u"}, string[]{"v"}) {sparse_types=[string, int64]}
    %indices, %ids, %shape = SparseCross(%i, %j, %u, %v, %s, %t) {sparse_types=[string, int64], hashed_output=true, num_buckets=9, hash_key=5}
    %out = EmbeddingBag(%ids, %indices, %shape, float32[9,2]{0.5}) {rows="sparse", prune_ids=true})");
  EXPECT_TRUE(rewrites(kFuse, crossed, graph("string[b]", R"(
    %i, %j, %u, %v, %s, %t, %k, %l = ParseExample(%x, string[0]{}, string[]{"u"}, string[]{"v"}) {sparse_types=[string, int64], column_buckets=[0, 0]}
    %ids, %limits = CrossIds(%u, %k, %v, %l) {input_count=[2], is_dense=[0, 0], buckets=[9], key=[5]}
    %out = EmbeddingBag(%ids, %limits, float32[9,2]{0.5}) {rows="limits"})")));
  EXPECT_EQ(count_after_fusing(replaced(crossed, "%v, %s, %t) {", "%v, %t, %t) {"), "CrossIds"), 0);
}

TEST(FeatureColumns, GivesBucketsRowsWithoutCoordinates) {
  const std::string bucketized = graph("float32[b,2]", R"(
    %buckets = Bucketize(%x) {boundaries=[0.0, 1.0]}
    %shape = Shape(%x)
    %rows = GatherV2(%shape, int32[]{0}, int32[]{0})
    %count = Range(int32[]{0}, %rows, int32[]{1})
    %column = ExpandDims(%count, int32[]{1})
    %repeated = Tile(%column, int32[2]{1, 2})
    %row_ids = Reshape(%repeated, int32[1]{-1})
    %times = Pack(%rows)
    %positions = Tile(int32[2]{0, 1}, %times)
    %flat = Reshape(%buckets, int32[1]{-1})
    %offsets = Mul(int32[]{3}, %positions)
    %ids = AddV2(%flat, %offsets)
    %pairs = Pack(%row_ids, %positions)
    %indices = Transpose(%pairs, int32[2]{1, 0})
    %out = EmbeddingBag(%ids, %indices, %shape, float32[6,1]{1, 2, 4, 8, 16, 32}) {rows="sparse"})");
  EXPECT_TRUE(rewrites(kFuse, bucketized, graph("float32[b,2]", R"(
    %ids, %limits = BucketIds(%x) {boundaries=[0.0, 1.0], boundary_count=[2], stride=[3]}
    %out = EmbeddingBag(%ids, %limits, float32[6,1]{1, 2, 4, 8, 16, 32}) {rows="limits"})")));
  EXPECT_TRUE(keeps_answers(kFuse, bucketized, {tensor("float32[3,2]{-1, 0, 0.5, 1, 7, -7}")}));
  EXPECT_EQ(
      count_after_fusing(replaced(bucketized, "int32[2]{0, 1}", "int32[2]{1, 0}"), "BucketIds"), 0);
  const std::string rows_in_turn = replaced(
      replaced(bucketized, "%count, int32[]{1}", "%count, int32[]{0}"), "{1, 2})", "{2, 1})");
  EXPECT_EQ(count_after_fusing(rows_in_turn, "Transpose"), 1);
}

TEST(FeatureColumns, FusesTheOneHotRowsOfBuckets) {
  const std::string one_hot = graph("float32[b,2]", R"(
    %buckets = Bucketize(%x) {boundaries=[0.0, 1.0]}
    %hot = OneHot(%buckets, int32[]{3}, float32[]{1}, float32[]{0})
    %out = Reshape(%hot, int32[2]{-1, 6}))");
  EXPECT_TRUE(rewrites(kFuse, one_hot, graph("float32[b,2]", R"(
    %ids, %limits = BucketIds(%x) {boundaries=[0.0, 1.0], boundary_count=[2], stride=[3]}
    %out = MultiHot(%ids, %limits) {depth=[6], weighted=[0]})")));
  EXPECT_TRUE(keeps_answers(kFuse, one_hot, {tensor("float32[2,2]{-1, 0, 1, 7}")}));
  // The last bucket would spill into the next position's ids.
  EXPECT_TRUE(leaves_alone(kFuse, replaced(one_hot, "[0.0, 1.0]", "[0.0, 1.0, 2.0]")));
}

TEST(FeatureColumns, JoinsTheProductsOfNumericColumns) {
  const std::string linear = R"((%x: float32[b,1], %y: float32[b,2]) {
    %p = MatMul(%x, float32[1,1]{2})
    %q = MatMul(%y, float32[2,1]{3, 4})
    %out = AddN(%p, %q)
    yield %out
  })";
  EXPECT_TRUE(rewrites(kFuse, linear, R"((%x: float32[b,1], %y: float32[b,2]) {
    %joined = ConcatV2(%x, %y, int32[]{1})
    %out = MatMul(%joined, float32[3,1]{2, 3, 4})
    yield %out
  })"));
  EXPECT_TRUE(leaves_alone(kFuse, replaced(linear, "yield %out", "yield %out, %p")));
}

TEST(FeatureColumns, MeasuresParsedSequences) {
  const std::string parse = R"(
    %indices, %values, %shape = ParseSequenceExample(%x, string[0]{}) {feature_list_sparse_keys=["u"], feature_list_sparse_types=[float32]}
  )";
  const std::string lengths = graph("string[b]", parse + R"(
    %rows = GatherV2(%indices, int32[]{0}, int32[]{1})
    %steps = GatherV2(%indices, int32[]{1}, int32[]{1})
    %ones = OnesLike(%steps)
    %counts = AddV2(%steps, %ones)
    %last = SegmentMax(%counts, %rows)
    %exact = Cast(%last) {DstT=float64}
    %divided = RealDiv(%exact, float64[]{2})
    %rounded = Ceil(%divided)
    %lengths = Cast(%rounded) {DstT=int64}
    %batch = Shape(%x)
    %counted = Shape(%lengths)
    %missing = Sub(%batch, %counted)
    %zeros = Fill(%missing, int64[]{0})
    %out = ConcatV2(%lengths, %zeros, int32[]{0}))");
  EXPECT_TRUE(rewrites(
      kFuse, lengths,
      graph("string[b]", parse + "%out = SequenceLengths(%indices, %shape) {divisor=[2]}")));
  EXPECT_TRUE(
      leaves_alone(kFuse, replaced(lengths, "%indices, int32[]{1}", "%indices, int32[]{2}")));
}

TEST(ColumnGrouping, JoinsOpsOfOneKindUnlessOneNeedsTheOther) {
  const std::string columns = R"((%x: int64[n], %y: string[m]) {
    %a = HashIds(%x) {buckets=[5]}
    %again = HashIds(%a) {buckets=[3]}
    %b = HashIds(%y) {buckets=[7]}
    yield %again, %b
  })";
  EXPECT_TRUE(rewrites(kGroup, columns, R"((%x: int64[n], %y: string[m]) {
    %a, %b = HashIds(%x, %y) {buckets=[5, 7]}
    %again = HashIds(%a) {buckets=[3]}
    yield %again, %b
  })"));
  EXPECT_TRUE(
      keeps_answers(kGroup, columns, {tensor("int64[2]{4, 9}"), tensor(R"(string[1]{"a"})")}));
}

}  // namespace
}  // namespace fuseline::passes

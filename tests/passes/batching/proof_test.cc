#include <gtest/gtest.h>

#include "graph/text.h"
#include "passes/batching/batches.h"
#include "passes/batching/proof.h"

namespace fuseline::passes {
namespace {

constexpr std::string_view kDense = "%x: float32[?,4,6], %ids: int32[?,4]";

// The first word of the obstacle, or nothing. `body` must define %y. A proof is also tried out.
std::string obstacle(std::string_view body, std::string_view inputs = kDense) {
  const auto graph = ir::parse(fmt::format("({}) {{\n{}\nyield %y\n}}", inputs, body));
  const BatchingProof proof = prove_batching(*graph);
  if (proof.obstacle) return proof.obstacle->substr(0, proof.obstacle->find(' '));

  std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed): to be replayed.
  int batches = 0;
  for (int trial = 0; trial < 30; ++trial) {
    const auto outcome = test::batch_equals_calls(*graph, proof.has_guard, random);
    if (outcome && !*outcome) return outcome->message();
    batches += outcome ? 1 : 0;
  }
  return batches > 0 ? "" : "no batch ran";
}

// `body` is proved with `right` in place of its dollar sign, and with `wrong` there it is not.
struct Pair {
  const char* body;
  const char* right;
  const char* wrong;
  const char* culprit;
};

void expect_pairs(std::initializer_list<Pair> pairs, std::string_view inputs = kDense,
                  std::string_view preamble = "") {
  for (const Pair& pair : pairs) {
    for (const char* filling : {pair.right, pair.wrong}) {
      std::string body = fmt::format("{}\n{}", preamble, pair.body);
      for (std::size_t at = 0; (at = body.find('$')) != std::string::npos;)
        body.replace(at, 1, filling);
      EXPECT_EQ(obstacle(body, inputs), filling == pair.right ? "" : pair.culprit) << body;
    }
  }
}

TEST(Batching, HoldsOfOpsThatLeaveTheFirstAxisAlone) {
  expect_pairs({
      {"%y = AddV2(%x, float32[$]{1})", "1,4,6", "2,1,6", "AddV2"},
      {"%y = Mean(%x, int32[]{$}) {keep_dims=true}", "-1", "0", "Mean"},
      {"%y = Cumsum(%x, int32[]{$})", "1", "0", "Cumsum"},
      {"%y = ReverseV2(%x, int32[1]{$})", "2", "-3", "ReverseV2"},
      {"%y = ConcatV2(%x, %x, int32[]{$})", "1", "0", "the"},
      {"%y = Tile(%x, int32[3]{$})", "1, 2, 1", "2, 1, 1", "the"},
      {"%y = Reshape(%x, int32[2]{-1, $})", "24", "16", "Reshape"},
      {"%y = GatherV2($, %ids, int32[]{0})", "float32[9,2]{...}", "%x", "GatherV2"},
      {"%y = GatherV2(%x, %ids, int32[]{1}) {batch_dims=$}", "1", "0", "GatherV2"},
      {"%y = Slice(%x, int32[3]{$, 1, 0}, int32[3]{-1, 2, 6})", "0", "1", "Slice"},
      {"%y = Pad(%ids, int32[2,2]{$})", "0, 0, 1, 0", "0, 1, 0, 0", "Pad"},
      {"%y = EnsureShape(%ids) {shape=shape[$,4]}", "?", "4", "EnsureShape"},
      {"%t = Transpose(%x, int32[3]{$}) %s = Softmax(%t) %y = Transpose(%s, int32[3]{$})",
       "1, 0, 2", "2, 1, 0", "Softmax"},
      {R"(%y = Einsum(%x, %x) {equation="$"})", "bij,bkj->bik", "bij,ckj->bik", "Einsum"},
      {"%m = Sum(%x, int32[]{1}) %y = MatMul(%m, $) {transpose_b=true}", "float32[2,6]{...}", "%m",
       "MatMul"},
      {"%y, %h, %last = DynamicGRU(%x, float32[8,6]{...}, float32[6]{...}) {time_major=$}", "false",
       "true", "DynamicGRU"},
  });
}

TEST(Batching, NeedsTheBatchOnTheFirstAxisOfEachInputAndOutput) {
  EXPECT_EQ(obstacle("%y = Neg(%x)", "%x: float32[*]"), "");
  EXPECT_EQ(obstacle("%y = Neg(%x)", "%x: float32[2,3]"), "the");
  EXPECT_EQ(obstacle("%y = Mul(%x, %k)", "%x: float32[?], %k: float32[]"), "the");
  EXPECT_EQ(obstacle("%y = Transpose(%x, int32[2]{1, 0})", "%x: float32[?,?]"), "the");
}

TEST(Batching, FollowsHeadsThatAreMergedWithTheBatch) {
  expect_pairs(
      {
          {"%c, %d = Split(int32[]{0}, %heads) {num_split=2} %y = $", "Sub(%c, %d)",
           "Reshape(%heads, int32[3]{-1, 8, 3})", "Reshape"},
          {R"(%flat = Reshape(%x, int32[3]{-1, 4, 3}) %sum = AddV2(%heads, $)
              %c, %y = Split(int32[]{0}, %sum) {num_split=2})",
           "%tiled", "%flat", "AddV2"},
          {R"(%same = TileBySizes(float32[1,4,3]{...}, %heads) {sizes="size(1,0), 1, 1"}
              %sum = AddV2(%heads, %same) %apart = ReshapeToSizes(%sum, %x) {sizes="$"}
              %y = Sum(%apart, int32[]{0}))",
           "2, size(1,0), 12", "size(1,0), 2, 12", "ReshapeToSizes"},
      },
      kDense, R"(%a, %b = Split(int32[]{2}, %x) {num_split=2}
                 %heads = ConcatV2(%a, %b, int32[]{0})
                 %tiled = Tile(%b, int32[3]{2, 1, 1}))");
}

TEST(Batching, FollowsSizes) {
  expect_pairs(
      {
          {R"(%rows = Reshape(%x, int32[2]{-1, 2}) %y = ReshapeToSizes(%rows, %x) {sizes="$, 2"})",
           "-1, size(1,1)", "size(1,1), -1", "ReshapeToSizes"},
          {R"(%y = FillSizes(float32[]{1}, %x) {sizes="size(1,0), $"})", "size(1,1)", "size(1,0)",
           "FillSizes"},
          {R"(%y = BroadcastToSizes(float32[$]{...}, %x) {sizes="size(1,0), 3"})", "1,3", "4,3",
           "BroadcastToSizes"},
          {R"(%count = Cast($) {DstT=float32} %y = RealDiv(%x, %count))", "%steps", "%batch",
           "Cast"},
          {R"(%more = AddV2($, int32[]{1}) %sizes = Pack(%batch, %more) %y = Fill(%sizes, float32[]{1}))",
           "%steps", "%batch", "Fill"},
          {R"(%k = GatherV2(int32[9]{1, 2, 3, 4, 5, 6, 7, 8, 9}, $, int32[]{0})
              %sizes = Pack(%batch, %k) %y = Fill(%sizes, float32[]{1}))",
           "%steps", "%batch", "Fill"},
          {R"(%times = Pack(%batch) %flat = Tile(float32[3]{...}, %times)
              %y = ReshapeToSizes(%flat, %x) {sizes="$"})",
           "size(1,0), 3", "3, size(1,0)", "ReshapeToSizes"},
          {R"(%few = Equal(%batch, int32[]{$}) %y = If(%few) () { %z = Neg(%x) yield %z } () { yield %x })",
           "0", "1", "If"},
      },
      "%x: float32[?,?,2]", R"ir(%batch = Sizes(%x) {scalar=true, sizes="size(0,0)"}
                               %steps = Sizes(%x) {scalar=true, sizes="size(0,1)"})ir");
}

TEST(Batching, FollowsRowNumbersIntoGathers) {
  expect_pairs(
      {
          {"%at = Pack($) {axis=1} %y = GatherNd(%x, %at)", "%rows, %last", "%last, %rows",
           "GatherNd"},
          {"%y = GatherV2($, %rows, int32[]{0})", "%x", "float32[9]{...}", "GatherV2"},
          {"%y = Sub(%rows, $)", "%rows", "%last", "Sub"},
      },
      kDense, R"ir(%batch = Sizes(%x) {scalar=true, sizes="size(0,0)"}
                 %rows = Range(int32[]{0}, %batch, int32[]{1})
                 %last = Max(%ids, int32[]{1}))ir");
}

TEST(Batching, NeedsAssertionsThatEachRowMustPass) {
  expect_pairs(
      {{R"(%ok = Less(%ids, int32[]{9}) %held = $(%ok, int32[2]{0, 1}) Assert(%held) %y = Neg(%x))",
        "All", "Any", "Any"}});
}

TEST(Batching, TakesOnlyNoiseWithoutASeedThatEachRowDrawsForItself) {
  expect_pairs({
      {"%s = Shape(%x) %noise = RandomUniform(%s) {seed=$} %y = Floor(%noise)", "0", "1",
       "RandomUniform"},
      {"%s = Shape($) %noise = RandomUniform(%s) %y = Mul(%x, %noise) %y = ZerosLike(%y)", "%x",
       "float32[6]{1}", "RandomUniform"},
  });
}

TEST(Batching, FollowsLoops) {
  expect_pairs(
      {
          {R"(%last, %all = Scan(int32[]{4}, int32[]{4}, %h, %steps)
                  {states=1, slice_shapes=[shape[*]], item_dtypes=[float32], item_shapes=[shape[?,6]]}
                  (%i: int32[], %s: float32[*], %step: float32[*]) {
                %mean = Mean(%step, int32[]{$}) {keep_dims=true} %next = AddV2(%s, %mean) yield %next, %next
              }
              %y = Transpose(%all, int32[3]{1, 0, 2}))",
           "1", "0", "Mean"},
          {R"(%n, %y = While(int32[]{0}, %h) (%i, %s) { %go = Less(%i, $) yield %go }
                  (%i, %s) { %j = AddV2(%i, int32[]{1}) %next = Mul(%s, %h) yield %j, %next })",
           "int32[]{2}", "%longest", "While"},
          {R"(%y = Scan(%batch, %batch, %ids) {slice_shapes=[shape[*]], item_dtypes=[int32], item_shapes=[shape[4]]}
                  (%i: int32[], %row: int32[*]) { %sums = Cumsum(%row, int32[]{0}) %z = AddV2(%sums, $) yield %z })",
           "%row", "%i", "Scan"},
          {R"(%some = Maximum(int32[]{1}, %longest) %count = Minimum(int32[]{4}, %some)
              %y = Scan(%count, int32[]{4}, %h, %steps) {states=1, slice_shapes=[shape[*]]}
                  (%i: int32[], %s: float32[*], %step: float32[*]) {
                %done = GreaterEqual(%i, %lengths) %sum = AddV2(%s, %step) %next = Select(%done, $, %sum) yield %next
              })",
           "%s", "%step", "Scan"},
          {R"ir(%some = Maximum(int32[]{1}, %longest) %count = Minimum(int32[]{4}, %some)
              %padding = FillSizes(float32[]{$}, %x) {sizes="size(1,0), 6"}
              %all = Scan(%count, int32[]{4}, %steps) {slice_shapes=[shape[*]], item_dtypes=[float32], item_shapes=[shape[?,6]]}
                  (%i: int32[], %step: float32[?,6]) {
                %done = GreaterEqual(%i, %lengths) %item = Select(%done, %padding, %step) yield %item
              }
              %y = Transpose(%all, int32[3]{1, 0, 2}))ir",
           "0", "1", "Scan"},
      },
      kDense, R"ir(%batch = Sizes(%x) {scalar=true, sizes="size(0,0)"}
                 %steps = Transpose(%x, int32[3]{1, 0, 2})
                 %h = Sum(%x, int32[]{1})
                 %lengths = Min(%ids, int32[]{1})
                 %longest = Max(%lengths, int32[1]{0}))ir");
}

TEST(Batching, AllowsForASqueezeThatTakesTheBatchOfOneRow) {
  expect_pairs(
      {
          {"%long = Greater(%n, int32[]{1}) %zeros = ZerosLike(%x) %y = $",
           "Select(%long, %x, %zeros)", "Neg(%n)", "the"},
          {"%own = Shape(%n) %wanted = Sizes(%x) {sizes=\"size(0,0)\"} %same = Equal(%own, "
           "%wanted) %ok = $(%same, int32[1]{0}) Assert(%ok) %y = Neg(%x)",
           "All", "Any", "Any"},
      },
      "%x: float32[?,3], %column: int32[?,1]", "%n = Squeeze(%column)");
}

TEST(Batching, FollowsListsFromTheirLimitsToTheirBags) {
  expect_pairs(
      {
          {R"(%y = EmbeddingBag(%v, %ends, $, float32[9,2]{...}) {rows="limits", weighted=true})",
           "%own", "%w", "EmbeddingBag"},
          {R"(%y = EmbeddingBag(%v, $, float32[9,2]{...}) {rows="limits"})", "%ends", "%plain",
           "EmbeddingBag"},
          {"%y = PaddedRows(%v, %ends, int64[]{0}) {width=[$]}", "3", "-1", "the"},
          {R"(%c, %c_ends = CrossIds($ input_count=[2], buckets=[7], key=[1]}
              %y = PaddedRows(%c, %c_ends, int64[]{0}) {width=[-1]})",
           "%a, %a) {is_dense=[1, 1],", "%a, %v, %ends) {is_dense=[1, 0],", "the"},
      },
      "%a: int64[?,3], %b: float32[?,3]", R"(%v, %ends = PresentValues(%a, int64[]{0})
                                             %w, %other = PresentValues(%b, float32[]{0})
                                             %own = Cast(%v) {DstT=float32}
                                             %plain = Max(%a, int32[]{1}))");
}

constexpr std::string_view kSplitText = R"ir(
    %at, %words, %extent = StringSplitV2(%text, string[]{""})
    %hashes = StringToHashBucketFast(%words) {num_buckets=8}
    %ids = AddV2(%hashes, int64[]{1})
    %batch = Sizes(%text) {dtype=int64, scalar=true, sizes="size(0,0)"}
    %rows = GatherV2(%at, int32[]{0}, int32[]{1}))ir";

TEST(Batching, FollowsRowIdsToRowSplits) {
  expect_pairs(
      {
          {R"(%y = EmbeddingBag(%ids, %rows, $ float32[9,2]{...}) {rows="row_ids"})", "%batch,",
           "int64[]{9},", "EmbeddingBag"},
          {R"(%y = EmbeddingBag(%ids, %splits, float32[9,2]{...}) {rows="$"})", "splits",
           "trimmed_splits", "EmbeddingBag"},
          {R"(%count = Size(%rows) {out_type=int64} %entries = Range(int64[]{0}, %count, int64[]{1})
              %starts = GatherV2(%splits, %rows, int32[]{0}) %places = Sub(%entries, $)
              %y = UnsortedSegmentSum(%places, %rows, %batch))",
           "%starts", "%rows", "Sub"},
          {R"(%column = GatherV2(%at, int32[]{$}, int32[]{1}) %y = UnsortedSegmentSum(%column, %rows, %batch))",
           "1", "0", "UnsortedSegmentSum"},
      },
      "%text: string[?]", fmt::format("{}{}", kSplitText, R"(
          %lengths = DenseBincount(%rows, %batch, int64[0]{})
          %limits = Cumsum(%lengths, int32[]{0})
          %splits = ConcatV2(int64[1]{0}, %limits, int32[]{0}))"));
}

TEST(Batching, FollowsTwoRaggedAxesIntoOne) {
  expect_pairs({{R"(%splits = GatherV2(%inner, $, int32[]{0})
                    %y = EmbeddingBag(%ids, %splits, float32[9,2]{...}) {rows="splits"})",
                 "%outer", "%other", "GatherV2"}},
               "%text: string[?]", R"ir(
      %words, %a, %b, %outer = RegexSplitWithOffsets(%text, string[]{"( )"}, string[]{""})
      %c, %d, %e, %other = RegexSplitWithOffsets(%text, string[]{"(,)"}, string[]{""})
      %inner, %codes = UnicodeDecode(%words) {input_encoding="UTF-8"}
      %ids = FloorMod(%codes, int32[]{9}))ir");
}

TEST(Batching, FollowsPaddingToTheMaskThatHidesIt) {
  expect_pairs(
      {
          {"%kept = Mul(%vectors, %weights) %y = $(%kept, int32[]{1})", "Sum", "Mean", "Mean"},
          {"%kept = SelectV2(%flags, %vectors, float32[]{$}) %y = Sum(%kept, int32[]{1})", "0", "1",
           "Sum"},
          {R"(%own = Cast(%mask) {DstT=float32}
              %y = EmbeddingBag(%padded, %own, float32[9,2]{$}) {rows="padded", weighted=true})",
           "...", "inf", "EmbeddingBag"},
          {R"(%own = NotEqual(%padded, int64[]{$})
              %y = EmbeddingBag(%padded, %own, float32[9,2]{...}) {rows="masked"})",
           "0", "1", "EmbeddingBag"},
          {R"(%y = EmbeddingBag(%padded, float32[9,1]{$, 1, 2, 3, 4, 5, 6, 7, 8}) {rows="padded"})",
           "0", "9", "EmbeddingBag"},
          {"%dense = SparseToDense(%at, %extent, %ids, int64[]{$}) %y = Sum(%dense, "
           "int32[]{1})",
           "0", "1", "Sum"},
          {R"(%own = NotEqual(%padded, int64[]{$})
              %all, %y, %last = DynamicGRU(%vectors, float32[4,6]{...}, float32[6]{...}, %own) {has_mask=true, needs_steps=true})",
           "0", "1", "DynamicGRU"},
          {R"(%all, %h, %y = DynamicGRU(%vectors, float32[4,6]{...}, float32[6]{...}, %mask) {has_mask=true, repeat_output=$})",
           "true", "false", "DynamicGRU"},
      },
      "%text: string[?]", fmt::format("{}{}", kSplitText, R"(
          %padded = RaggedTensorToTensor(int64[2]{-1, -1}, %ids, int64[]{0}, %batch, %rows)
              {row_partition_types=["FIRST_DIM_SIZE", "VALUE_ROWIDS"]}
          %vectors = GatherV2(float32[9,2]{...}, %padded, int32[]{0})
          %mask = NotEqual(%padded, int64[]{0})
          %flags = ExpandDims(%mask, int32[]{2})
          %weights = Cast(%flags) {DstT=float32})"));
}

}  // namespace
}  // namespace fuseline::passes

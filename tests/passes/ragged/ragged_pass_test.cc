#include <gtest/gtest.h>

#include "passes/ragged/ragged_pass.h"
#include "support/rewrites.h"
#include "support/tensors.h"

namespace fuseline::passes {
namespace {

using test::count_ops;
using test::keeps_answers;
using test::leaves_alone;
using test::rewrites;

// A graph in which %made are row splits of %codes, and %fed are the caller's.
std::string with_rows(std::string_view body, std::string_view splits = "%made") {
  std::string text = fmt::format(R"((%text: string[n], %fed: int64[?]) {{
    %made, %codes = UnicodeDecode(%text) {{input_encoding="UTF-8"}}
    {}
  }})",
                                 body);
  for (std::size_t at = 0; (at = text.find('$')) != std::string::npos;) text.replace(at, 1, splits);
  return text;
}

std::vector<Tensor> some_rows() {
  return {test::tensor(R"(string[3]{"abc", "", "d"})"), test::tensor("int64[4]{0, 3, 3, 4}")};
}

void expect_rewritten(std::string_view before, std::string_view after) {
  EXPECT_TRUE(rewrites(simplify_ragged_rows, with_rows(before), with_rows(after)));
  EXPECT_TRUE(keeps_answers(simplify_ragged_rows, with_rows(before), some_rows()));
  EXPECT_TRUE(leaves_alone(simplify_ragged_rows, with_rows(before, "%fed")));
}

constexpr std::string_view kLimitsAndStarts = R"(
    %limits = StridedSlice($, int32[1]{1}, int32[1]{0}, int32[1]{1}) {end_mask=1}
    %starts = StridedSlice($, int32[1]{0}, int32[1]{-1}, int32[1]{1}) {begin_mask=1})";

TEST(RaggedRows, DropsTheChecksOnSplitsThatAnOpMade) {
  expect_rewritten(R"(
    %first = StridedSlice($, int32[1]{0}, int32[1]{1}, int32[1]{1}) {shrink_axis_mask=1}
    %last = StridedSlice($, int32[1]{-1}, int32[1]{0}, int32[1]{1}) {shrink_axis_mask=1}
    %count = Size(%codes) {out_type=int64}
    %fits = Equal(%last, %count)
    yield %first, %fits, %codes)",
                   "yield int64[]{0}, bool[]{true}, %codes");
}

TEST(RaggedRows, KeepsACheckAgainstOtherValues) {
  EXPECT_TRUE(leaves_alone(simplify_ragged_rows, with_rows(R"(
    %last = StridedSlice($, int32[1]{-1}, int32[1]{0}, int32[1]{1}) {shrink_axis_mask=1}
    %count = Size(%fed) {out_type=int64}
    %fits = Equal(%last, %count)
    yield %fits)")));
}

TEST(RaggedRows, TakesRowLengths) {
  expect_rewritten(fmt::format("{} %y = Sub(%limits, %starts) yield %y, %codes", kLimitsAndStarts),
                   "%y = RowLengths(%made) yield %y, %codes");
}

TEST(RaggedRows, TakesTheStartOfEachRow) {
  expect_rewritten(fmt::format("{}{}", kLimitsAndStarts, R"(
    %far = AddV2(%starts, int64[]{2})
    %ends = Minimum(%far, %limits)
    %splits, %places = RaggedRange(%starts, %ends, int64[]{1})
    yield %splits, %places, %codes)"),
                   "%splits, %places = RowSlices(%made) {stop=2} yield %splits, %places, %codes");
}

TEST(RaggedRows, TakesASliceFromTheEndOfEachRow) {
  expect_rewritten(fmt::format("{}{}", kLimitsAndStarts, R"(
    %near = AddV2(%limits, int64[]{-2})
    %firsts = Maximum(%near, %starts)
    %splits, %places = RaggedRange(%firsts, %limits, int64[]{1})
    yield %splits, %places, %codes)"),
                   "%splits, %places = RowSlices(%made) {start=-2} yield %splits, %places, %codes");
}

TEST(RaggedRows, LeavesARangeThatStartsBeforeItsRow) {
  EXPECT_TRUE(leaves_alone(simplify_ragged_rows, with_rows(fmt::format("{}{}", kLimitsAndStarts, R"(
    %before = AddV2(%starts, int64[]{-2})
    %firsts = Minimum(%before, %limits)
    %splits, %places = RaggedRange(%firsts, %limits, int64[]{1})
    yield %splits, %places)"))));
}

TEST(RaggedRows, ComparesLengthsInPlaceOfSplits) {
  expect_rewritten(R"(
    %other, %bytes = UnicodeDecode(%text) {input_encoding="ASCII"}
    %same = Equal($, %other)
    %y = All(%same, int32[1]{0})
    yield %y, %codes)",
                   R"(
    %other, %bytes = UnicodeDecode(%text) {input_encoding="ASCII"}
    %a = RowLengths(%made)
    %b = RowLengths(%other)
    %same = Equal(%a, %b)
    %y = All(%same, int32[1]{0})
    yield %y, %codes)");
}

// A column of 7s in front of the rows. It takes the rows in turns if `order` is "1, 0".
std::string concatenation(std::string_view order) {
  constexpr std::string_view kStack = R"ir(
    %size = Sizes($) {dtype=int64, scalar=true, sizes="size(0,0)"}
    %rows = Sub(%size, int64[]{1})
    %times = Pack(%rows)
    %sevens = Tile(int32[1]{7}, %times)
    %more = AddV2(%rows, int64[]{1})
    %own = Range(int64[]{0}, %more, int64[]{1})
    %offset = StridedSlice(%own, int32[1]{-1}, int32[1]{0}, int32[1]{1}) {shrink_axis_mask=1}
    %limits = StridedSlice($, int32[1]{1}, int32[1]{0}, int32[1]{1}) {end_mask=1}
    %shifted = AddV2(%limits, %offset)
    %stacked = ConcatV2(%own, %shifted, int32[]{0})
    %values = ConcatV2(%sevens, %codes, int32[]{0})
    %both = Mul(%rows, int64[]{2})
    %all = Range(int64[]{0}, %both, int64[]{1})
    %grid = Reshape(%all, int32[2]{2, -1}))ir";
  constexpr std::string_view kGather = R"(
    %order = Reshape(%turns, int32[1]{-1})
    %halves, %joined = RaggedGather(%stacked, %values, %order) {OUTPUT_RAGGED_RANK=1}
    %splits = StridedSlice(%halves, int32[1]{0}, int32[1]{0}, int32[1]{2})
        {begin_mask=1, end_mask=1}
    yield %joined, %splits)";
  return fmt::format("{} %turns = Transpose(%grid, int32[2]{{{}}}) {}", kStack, order, kGather);
}

TEST(RaggedRows, TakesAConcatenation) {
  expect_rewritten(concatenation("1, 0"), R"(
    %rows = Size(%text) {out_type=int64}
    %times = Pack(%rows)
    %sevens = Tile(int32[1]{7}, %times)
    %joined, %splits = RaggedConcat(%sevens, %codes, %made) {widths=[1, 0]}
    yield %joined, %splits)");
}

// The rows of two inputs side by side. `use` is what becomes of the check that they are as many.
std::string pair_of_inputs(std::string_view use) {
  return with_rows(fmt::format("{} {} {}", R"(
    %digits = AsString(%fed)
    %other, %more = UnicodeDecode(%digits) {input_encoding="UTF-8"}
    %rows = Size(%text) {out_type=int64}
    %others = Size(%digits) {out_type=int64}
    %same = Equal(%rows, %others))",
                               use, R"(
    %offset = StridedSlice($, int32[1]{-1}, int32[1]{0}, int32[1]{1}) {shrink_axis_mask=1}
    %limits = StridedSlice(%other, int32[1]{1}, int32[1]{0}, int32[1]{1}) {end_mask=1}
    %shifted = AddV2(%limits, %offset)
    %stacked = ConcatV2($, %shifted, int32[]{0})
    %values = ConcatV2(%codes, %more, int32[]{0})
    %both = Mul(%rows, int64[]{2})
    %all = Range(int64[]{0}, %both, int64[]{1})
    %grid = Reshape(%all, int32[2]{2, -1})
    %turns = Transpose(%grid, int32[2]{1, 0})
    %order = Reshape(%turns, int32[1]{-1})
    %halves, %joined = RaggedGather(%stacked, %values, %order) {OUTPUT_RAGGED_RANK=1}
    %splits = StridedSlice(%halves, int32[1]{0}, int32[1]{0}, int32[1]{2})
        {begin_mask=1, end_mask=1}
    yield %joined, %splits, %same)"));
}

TEST(RaggedRows, JoinsTwoInputsIfTheirRowsAreAssertedToBeAsMany) {
  constexpr std::string_view kGuard = R"(
    %holds = All(%same, int32[0]{})
    If(%holds) () { yield } () { Assert(%holds, %rows) yield })";
  for (const std::string& asserted :
       {pair_of_inputs("Assert(%same, %rows)"), pair_of_inputs(kGuard)}) {
    EXPECT_EQ(count_ops(*test::after_pass(simplify_ragged_rows, asserted), "RaggedConcat"), 1);
    EXPECT_TRUE(keeps_answers(simplify_ragged_rows, asserted,
                              {some_rows()[0], test::tensor("int64[3]{1, 22, 333}")}));
  }
  EXPECT_TRUE(leaves_alone(simplify_ragged_rows, pair_of_inputs("")));
  EXPECT_TRUE(leaves_alone(simplify_ragged_rows, pair_of_inputs("Assert(bool[]{true}, %same)")));
}

TEST(RaggedRows, LeavesRowsThatAreGatheredInAnotherOrder) {
  const auto graph = test::after_pass(simplify_ragged_rows, with_rows(concatenation("0, 1")));
  EXPECT_EQ(count_ops(*graph, "RaggedGather"), 1);
}

}  // namespace
}  // namespace fuseline::passes

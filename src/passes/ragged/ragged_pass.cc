#include "passes/ragged/ragged_pass.h"

#include "ops/inference.h"
#include "passes/match/subscripts.h"
#include "passes/ragged/concat_rule.h"
#include "passes/ragged/made_splits.h"

namespace fuseline::passes::ragged {
namespace {

using namespace ir::patterns;

bool fold_first_split(ir::Node& slice, Rewriter& rewriter) {
  static const ir::Pattern kFirst = element(any("splits"), 0);
  const ir::Match found = ir::match(slice.output(), kFirst);
  if (!found || !as_made_splits(found["splits"])) return false;
  Rewriter::replace(slice.output(), rewriter.int_scalar(0, slice.output()->type().dtype));
  return true;
}

bool fold_check_of_last_split(ir::Node& equal, Rewriter& rewriter) {
  static const ir::Pattern kCheck = op("Equal"_op, {element(any("splits"), -1), any("count")});
  const ir::Match found = ir::match(equal.output(), kCheck);
  if (!found || equal.output()->type().rank() != 0) return false;
  const std::optional<MadeSplits> made = as_made_splits(found["splits"]);
  if (!made || !made->ends_at(ops::single_size(found["count"]->type()))) return false;
  Rewriter::replace(equal.output(), rewriter.constant(Tensor::scalar(true)));
  return true;
}

// Inference has no name for one less than the number of splits, but has one for the rows.
bool count_rows_at_their_source(ir::Node& difference, Rewriter& rewriter) {
  static const ir::Pattern kRows =
      op("Sizes"_op, {any("splits")}).with("sizes", "size(0,0)").with("scalar", true) - 1;
  const ir::Match found = ir::match(difference.output(), kRows);
  const std::optional<MadeSplits> made = found ? as_made_splits(found["splits"]) : std::nullopt;
  if (!made || difference.output()->type().rank() != 0) return false;
  const ir::Attrs attrs{{"out_type", difference.output()->type().dtype}};
  Rewriter::replace(difference.output(), rewriter.op("Size"_op, {made->rows}, attrs));
  return true;
}

bool fuse_row_lengths(ir::Node& difference, Rewriter& rewriter) {
  static const ir::Pattern kLengths = all_but_first(any("splits")) - all_but_last(any("splits"));
  const ir::Match found = ir::match(difference.output(), kLengths);
  if (!found || !as_made_splits(found["splits"])) return false;
  Rewriter::replace(difference.output(), rewriter.op("RowLengths"_op, {found["splits"]}));
  return true;
}

// Rows are equally long if their splits are equal, and lengths do not depend on the rows before.
bool compare_lengths(ir::Node& all, Rewriter& rewriter) {
  static const ir::Pattern kSame = op("All"_op, {op("Equal"_op, {any("a"), any("b")}), ints({0})});
  const ir::Match found = ir::match(all.output(), kSame);
  if (!found) return false;
  const std::optional<MadeSplits> a = as_made_splits(found["a"]);
  const std::optional<MadeSplits> b = as_made_splits(found["b"]);
  if (!a || !b || !provably_equal(a->row_count(), b->row_count())) return false;
  ir::Value* same = rewriter.op("Equal"_op, {rewriter.op("RowLengths"_op, {found["a"]}),
                                             rewriter.op("RowLengths"_op, {found["b"]})});
  Rewriter::replace(all.output(), rewriter.op("All"_op, {same, all.operand("reduction_indices"_in)},
                                              all.attrs()));
  return true;
}

// One end of a slice of each row, as Python would write it.
struct RowBound {
  ir::Operand splits;
  std::int64_t index;
};

std::optional<RowBound> as_row_bound(ir::Operand bounds) {
  // A larger index might wrap around when it is added.
  constexpr std::int64_t kFarthest = 1 << 30;
  static const ir::Pattern kStarts = all_but_last(any("splits"));
  static const ir::Pattern kLimits = all_but_first(any("splits"));
  static const ir::Pattern kBound = either({
      kStarts,
      kLimits.as("limits"),
      minimum(either({kStarts, kStarts + constant("forward")}), kLimits),
      maximum(kLimits + constant("back"), kStarts),
  });
  const ir::Match found = ir::match(bounds, kBound);
  if (!found) return std::nullopt;
  const ir::Operand offset = found["back"] ? found["back"] : found["forward"];
  if (!offset) return RowBound{found["splits"], found["limits"] ? ops::IntRange().max : 0};
  const std::int64_t index = offset->type().single_int().value_or(kFarthest);
  if (offset->type().rank() != 0 || index <= -kFarthest || index >= kFarthest ||
      (index < 0) != static_cast<bool>(found["back"])) {
    return std::nullopt;
  }
  return RowBound{found["splits"], index};
}

bool fuse_row_slices(ir::Node& range, Rewriter& rewriter) {
  const ir::Type& step = range.operand("deltas"_in)->type();
  const std::optional<RowBound> start = as_row_bound(range.operand("starts"_in));
  const std::optional<RowBound> stop = as_row_bound(range.operand("limits"_in));
  if (!start || !stop || start->splits != stop->splits || step.rank() != 0 ||
      step.single_int() != 1 || range.output(0)->type().dtype != start->splits->type().dtype ||
      !as_made_splits(start->splits)) {
    return false;
  }
  const ir::Node& slices = rewriter.node("RowSlices"_op, {start->splits},
                                         {{"start", start->index}, {"stop", stop->index}});
  Rewriter::replace(range, {slices.output(0), slices.output(1)});
  return true;
}

}  // namespace
}  // namespace fuseline::passes::ragged

namespace fuseline::passes {

bool simplify_ragged_rows(ir::Graph& graph) {
  using namespace ragged;
  static constexpr Rule kRules[] = {
      {"StridedSlice"_op, fold_first_split},   {"Equal"_op, fold_check_of_last_split},
      {"Sub"_op, count_rows_at_their_source},  {"Sub"_op, fuse_row_lengths},
      {"RaggedRange"_op, fuse_row_slices},     {"All"_op, compare_lengths},
      {"RaggedGather"_op, fuse_ragged_concat},
  };
  return apply_rules(graph, kRules);
}

}  // namespace fuseline::passes

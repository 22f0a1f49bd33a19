// TensorFlow stacks the k parts, gathers the rows in turns, and keeps every kth of the row splits.

#include "passes/ragged/concat_rule.h"

#include <algorithm>

#include "ops/inference.h"
#include "passes/assertions.h"
#include "passes/match/axes.h"
#include "passes/match/subscripts.h"
#include "passes/ragged/made_splits.h"

namespace fuseline::passes::ragged {
namespace {

using namespace ir::patterns;

// The parts of a ConcatV2 of vectors.
std::span<const ir::Operand> joined_vectors(ir::Operand value) {
  const ir::Node* concat = value->made_by("ConcatV2"_op);
  if (concat == nullptr || value->type().rank() != 1 || working_axis(*concat) != 0) {
    return {};
  }
  return concat->operands("values"_in);
}

// Each part's own row splits. In the stack they lack their 0, and count on from those before.
ir::Operands unstacked(std::span<const ir::Operand> stacked) {
  static const ir::Pattern kShifted = all_but_first(any("splits")) + any("offset");
  static const ir::Pattern kLast = element(any("splits"), -1);
  ir::Operands splits{stacked[0]};
  ir::Operand offset;
  for (const ir::Operand& shifted : stacked.subspan(1)) {
    const ir::Match part = ir::match(shifted, kShifted);
    if (!part) return {};
    const ir::Node* sum = part["offset"]->made_by("AddV2"_op);
    ir::Operand added = part["offset"];
    if (offset) {
      if (sum == nullptr || std::ranges::count(sum->operands(), offset) == 0) return {};
      added = sum->operand(sum->operand(0) == offset ? 1 : 0);
    }
    const ir::Match last = ir::match(added, kLast);
    if (!last || last["splits"] != splits.back()) return {};
    offset = part["offset"];
    splits.push_back(part["splits"]);
  }
  return splits;
}

// The number of rows, if `order` takes row 0 of each of so many parts, then row 1, and so on.
ir::Operand rows_in_turns(ir::Operand order, std::int64_t parts) {
  static const ir::Pattern kTurns = op(
      "Reshape"_op, {op("Transpose"_op,
                        {op("Reshape"_op, {op("Range"_op, {0, any("rows") * constant("parts"), 1}),
                                           constant("shape")}),
                         ints({1, 0})}),
                     ints({-1})});
  const ir::Match found = ir::match(order, kTurns);
  if (!found || found["parts"]->type().single_int() != parts ||
      found["shape"]->type().ints() != ops::Ints{parts, -1}) {
    return {};
  }
  return found["rows"];
}

// Whether no call gets through `region` unless `rows` is `count`. Parts that come from different
// inputs have only an assertion to say so.
bool must_equal(ir::Operand rows, ir::Dim count, const ir::Region* region) {
  const auto is_count = [count](ir::Operand value) {
    return provably_equal(ops::single_size(value->type()), count);
  };
  return is_count(rows) || std::ranges::any_of(rows->uses(), [&](const ir::Use& use) {
           const ir::Node& equal = *use.node;
           return equal.is("Equal"_op) && std::ranges::any_of(equal.operands(), is_count) &&
                  is_asserted(*equal.output(), region);
         });
}

struct PartShape {
  ir::Dim rows;
  std::int64_t width;  // 0 if it is ragged.
};

// Absent unless the splits are sure to cover the `count` values.
std::optional<PartShape> shape_of_part(ir::Operand splits, ir::Dim count) {
  if (const std::optional<MadeSplits> made = as_made_splits(splits); made && made->ends_at(count))
    return PartShape{made->row_count(), 0};

  static const ir::Pattern kCount = op("Range"_op, {0, any("rows") + 1, 1});
  static const ir::Pattern kSplits = either({kCount, kCount * constant("width")});
  const ir::Match found = ir::match(splits, kSplits);
  if (!found || splits->type().rank() != 1) return std::nullopt;
  const ir::Dim rows = ops::single_size(found["rows"]->type());
  const std::int64_t width = found["width"] ? found["width"]->type().single_int().value_or(0) : 1;
  if (width <= 0 || !provably_equal(count, rows * width)) return std::nullopt;
  return PartShape{rows, width};
}

}  // namespace

bool fuse_ragged_concat(ir::Node& gather, Rewriter& rewriter) {
  if (gather.operand_count() != 3 || gather.output_count() != 2) return false;
  const std::span<const ir::Operand> stacked = joined_vectors(gather.operand(0));
  const std::span<const ir::Operand> values =
      joined_vectors(gather.operand("params_dense_values"_in));
  if (stacked.empty() || stacked.size() != values.size()) return false;
  const ir::Operands splits = unstacked(stacked);
  const ir::Operand rows = rows_in_turns(gather.operand("indices"_in), std::ssize(values));
  if (splits.empty() || !rows) return false;

  ir::Operands operands;
  ops::Ints widths;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::optional<PartShape> part = shape_of_part(splits[i], values[i]->type().dim(0));
    if (!part || !must_equal(rows, part->rows, gather.parent())) return false;
    widths.push_back(part->width);
    operands.push_back(values[i]);
    if (part->width == 0) operands.push_back(splits[i]);
  }

  static const ir::Pattern kEvery = every(any(), constant("step"));
  std::vector<ir::Value*> merged;
  for (const ir::Use& use : gather.output(0)->uses()) {
    const ir::Match found =
        use.node->is("StridedSlice"_op) ? ir::match(use.node->output(), kEvery) : ir::Match();
    if (!found || found["step"]->type().ints() != ops::Ints{std::ssize(values)}) return false;
    merged.push_back(use.node->output());
  }

  const ir::Node& concat = rewriter.node(
      "RaggedConcat"_op, operands, {{"widths", widths}, {"Tsplits", splits[0]->type().dtype}});
  for (ir::Value* slice : merged) {
    slice->replace_uses_with(concat.output(1));
    slice->node()->erase();
  }
  Rewriter::replace(gather, {ir::Operand(), concat.output(0)});
  return true;
}

}  // namespace fuseline::passes::ragged

#include "passes/loops/step_mask.h"

#include <algorithm>
#include <unordered_set>

#include "graph/axes.h"
#include "passes/loops/columns.h"
#include "passes/loops/loop_rules.h"
#include "passes/loops/whole_sequences.h"
#include "passes/simplify/reshapes.h"

namespace fuseline::passes {
namespace {

// A bool for each row: whether it takes the step, or the opposite.
struct RowCondition {
  StepMask mask;
  bool is_negated = false;
};

std::optional<RowCondition> compared_lengths(const ScanLoop& loop, const ir::Node& comparison) {
  // Each is true when its first operand is below the second, or the reverse, or their negation.
  const bool step_is_first = comparison.is_any({"Less"_op, "GreaterEqual"_op});
  if (!step_is_first && !comparison.is_any({"Greater"_op, "LessEqual"_op})) {
    return std::nullopt;
  }
  const ir::Operand lengths = comparison.operand(step_is_first ? 1 : 0);
  if (comparison.operand(step_is_first ? 0 : 1).value != loop.step ||
      !loop.is_invariant(lengths.value)) {
    return std::nullopt;
  }
  return RowCondition{{.lengths = lengths}, comparison.is_any({"GreaterEqual"_op, "LessEqual"_op})};
}

bool is_column(const ir::Type& type) { return type.rank() == 2 && type.dim(1).is(1); }

// `value` has rank `rank`, and its first axis runs over the rows.
std::optional<RowCondition> row_condition(const ScanLoop& loop, ir::Value* value, int rank) {
  bool is_negated = false;
  while (const ir::Node* node = value->node()) {
    if (node->is("LogicalNot"_op)) {
      is_negated = !is_negated;
    } else if (rank == 2 && node->is("Tile"_op)) {
      const auto& multiples = node->operand("multiples"_in)->type().elements;
      if (!multiples || multiples->size() != 2 || !multiples->front().is(1)) return std::nullopt;
    } else if (is_column(value->type()) && simplify::keeps_every_element(*node) &&
               node->input()->type().rank() == 1) {
      rank = 1;
    } else {
      std::optional<RowCondition> found = rank == 1 ? compared_lengths(loop, *node) : std::nullopt;
      if (!found) break;
      found->is_negated ^= is_negated;
      return found;
    }
    value = node->input().value;
  }
  const bool has_one_per_row = rank == 1 ? value->type().rank() == 1 : is_column(value->type());
  if (!has_one_per_row) return std::nullopt;
  return RowCondition{{.lengths = {}, .flags = value}, is_negated};
}

std::optional<RowCondition> selected_rows(const ScanLoop& loop, const ir::Node* select) {
  if (select == nullptr || !select->is_any({"Select"_op, "SelectV2"_op})) return std::nullopt;
  ir::Value* condition = select->operand("condition"_in).value;
  const int rank = condition->type().rank();
  // Only the first Select lines a vector up with the rows.
  if (rank != 2 && !(select->is("Select"_op) && (rank == 1 || rank == -1))) return std::nullopt;
  return row_condition(loop, condition, rank == 2 ? 2 : 1);
}

// Whether some state stays as it is in the rows whose flag is `flag`.
bool holds_state_where(const ScanLoop& loop, const ir::Value* flags, bool flag) {
  return std::any_of(loop.states.begin(), loop.states.end(), [&](const ScanLoop::State& state) {
    const ir::Node* select = state.next->node();
    const std::optional<RowCondition> rows = selected_rows(loop, select);
    return rows && rows->mask.flags == flags &&
           select->operand(flag == rows->is_negated ? "e"_in : "t"_in).value == state.current;
  });
}

// Whether each row of the node's outputs comes from the same row of this operand.
bool keeps_rows_apart(const ir::Node& node, int operand) {
  const ir::AxisMap map = ir::axis_map_of(node);
  return node.purity() == ops::Purity::kPure &&
         std::ranges::all_of(node.outputs(), [&](const ir::Value* output) {
           return output->type().rank() == 2 && map.kept(operand, 0, output->index(), 0) != nullptr;
         });
}

}  // namespace

std::optional<MaskedChoice> as_masked_choice(const ScanLoop& loop, const ir::Value* value) {
  const ir::Node* select = value->node();
  const std::optional<RowCondition> rows = selected_rows(loop, select);
  if (!rows || (!rows->mask.lengths && loop.sequence_of(rows->mask.flags) == nullptr)) {
    return std::nullopt;
  }
  const MaskedChoice choice{rows->mask, select->operand(rows->is_negated ? "e"_in : "t"_in),
                            select->operand(rows->is_negated ? "t"_in : "e"_in)};
  const std::int64_t width = matrix_width(choice.taken.value);
  const ir::Type& condition = select->operand("condition"_in)->type();
  const bool fits = condition.rank() != 2 || condition.dim(1).is(width) ||
                    (condition.dim(1).is(1) && select->is("SelectV2"_op));
  return width >= 0 && fits ? std::optional(choice) : std::nullopt;
}

bool compute_masks_ahead(ir::Node& scan, Rewriter& rewriter) {
  ScanLoop loop(scan);
  for (const ScanLoop::State& state : loop.states) {
    const std::optional<RowCondition> rows = selected_rows(loop, state.next->node());
    ir::Value* flags = rows ? rows->mask.flags : nullptr;
    if (flags == nullptr) continue;
    const bool is_inverted =
        holds_state_where(loop, flags, true) && !holds_state_where(loop, flags, false);
    WholeSequences sequences(loop);
    if ((flags->node() == nullptr && !is_inverted) || !sequences.can_lift(flags)) continue;
    ir::Operand whole = sequences.lift(flags);
    if (is_inverted) whole = rewriter.op("LogicalNot"_op, {whole});
    ir::Value* slice = loop.add_sequence(whole);
    loop.replace(
        flags, is_inverted ? ir::Builder(loop.body().front()).op("LogicalNot"_op, {slice}) : slice);
    loop.commit();
    return true;
  }
  return false;
}

bool skipped_rows_are_unread(const ScanLoop& loop, const ir::Value* matrix, const StepMask& mask) {
  std::vector<const ir::Value*> pending{matrix};
  std::unordered_set<const ir::Node*> seen;
  while (!pending.empty()) {
    const ir::Value* value = pending.back();
    pending.pop_back();
    for (const ir::Use& use : value->uses()) {
      const ir::Node& node = *use.node;
      if (node.parent() != &loop.body() || node.output_count() == 0) return false;
      if (reads_only_shape(node)) continue;
      const std::optional<MaskedChoice> choice = as_masked_choice(loop, node.output());
      if (choice && choice->mask == mask && choice->skipped.value != value) continue;
      if (!keeps_rows_apart(node, use.index)) return false;
      if (seen.insert(&node).second) {
        pending.insert(pending.end(), node.outputs().begin(), node.outputs().end());
      }
    }
  }
  return true;
}

}  // namespace fuseline::passes

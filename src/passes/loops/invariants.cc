#include <algorithm>

#include "graph/axes.h"
#include "passes/loops/loop_rules.h"
#include "passes/loops/total_ops.h"
#include "passes/loops/trip_count.h"

namespace fuseline::passes {
namespace {

bool surely_broadcast(const ir::Node& node) {
  const ir::Type& result = node.output()->type();
  for (const ir::Operand& operand : node.operands()) {
    const ir::Type& type = operand->type();
    if (type.rank() < 0) return node.operand_count() == 1;
    for (int axis = -type.rank(); axis < 0; ++axis) {
      if (!type.dim(axis).is(1) && !provably_equal(type.dim(axis), result.dim(axis))) return false;
    }
  }
  return true;
}

bool has_constant_tail(const ir::Node& node) {
  return std::all_of(node.operands().begin() + 1, node.operands().end(),
                     [](const ir::Operand& operand) { return operand->constant() != nullptr; });
}

bool spells_sizes(const ir::Type& sizes) {
  return sizes.elements &&
         std::all_of(sizes.elements->begin(), sizes.elements->end(), [](auto dim) {
           return dim.is_symbolic() || (dim.is_known() && dim.value() >= 0);
         });
}

// A loop may take no step, so work that could be refused must stay inside it.
bool cannot_fail(const ir::Node& node) {
  if (node.output_count() == 0 || node.operand_count() == 0) return false;
  const ir::Type& input = node.input()->type();
  const ir::Type& result = node.output()->type();
  if (reads_only_shape(node)) return true;
  if (is_total_elementwise(node)) return surely_broadcast(node);
  if (node.is("Fill"_op)) return spells_sizes(input);
  if (node.is("MatMul"_op)) {
    return provably_equal(
        input.dim(node.attrs().get<bool>("transpose_a") ? 0 : 1),
        node.operand("b"_in)->type().dim(node.attrs().get<bool>("transpose_b") ? 1 : 0));
  }
  if (node.is("BiasAdd"_op))
    return provably_equal(input.dim(-1), node.operand("bias"_in)->type().dim(0));
  if (node.is("Tile"_op))
    return result.rank() >= 0 && spells_sizes(node.operand("multiples"_in)->type());
  if (node.is_any({"ExpandDims"_op, "Transpose"_op, "Sum"_op, "Max"_op, "Min"_op, "Mean"_op})) {
    return input.rank() >= 0 && result.rank() >= 0 && has_constant_tail(node);
  }
  // Shape arithmetic: inference followed it element by element.
  return node.is_any({"StridedSlice"_op, "Pack"_op, "ConcatV2"_op, "Reshape"_op}) &&
         result.elements.has_value();
}

bool hoist_from(ir::Region& region, bool surely_runs) {
  bool changed = false;
  for (ir::Node* node : region.nodes()) {
    const bool is_invariant =
        node->region_count() == 0 && node->purity() == ops::Purity::kPure &&
        std::none_of(node->operands().begin(), node->operands().end(),
                     [&](const ir::Operand& operand) { return region.contains(operand.value); });
    if (!is_invariant || !(surely_runs || cannot_fail(*node))) continue;
    node->move_before(*region.owner());
    changed = true;
  }
  return changed;
}

}  // namespace

bool hoist_invariants(ir::Node& loop, Rewriter& /*rewriter*/) {
  if (loop.is("Scan"_op)) {
    const ir::Dim steps = scalar_dim(loop.operand("steps"_in).value);
    return hoist_from(loop.region(0), steps.is_known() && steps.value() > 0);
  }
  const bool changed_condition = hoist_from(loop.region(0), true);
  return hoist_from(loop.region(1), false) || changed_condition;
}

}  // namespace fuseline::passes

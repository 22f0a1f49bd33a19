#include "passes/invalid_nodes.h"

#include <algorithm>
#include <span>

#include "ops/operand_checks.h"
#include "passes/simplify/parts.h"

namespace fuseline::passes {
namespace {

using ops::Needs;

bool provably_differ(ir::Dim a, ir::Dim b) { return a.is_known() && b.is_known() && a != b; }

bool has_bad_axis(const ops::Ints& axes, int rank) {
  return rank >= 0 && std::any_of(axes.begin(), axes.end(), [rank](std::int64_t axis) {
           return !ops::known_axis(axis, rank);
         });
}

bool breaks(Needs needs, const ir::Type& type, const ir::Type& input) {
  const bool is_no_vector = type.rank() == 0 || type.rank() > 1;
  switch (needs) {
    case Needs::kNothing: return false;
    case Needs::kScalar: return type.rank() > 0;
    case Needs::kVector: return is_no_vector;
    case Needs::kAtMostVector: return type.rank() > 1;
    case Needs::kMatrix: return type.shape && type.rank() != 2;
    case Needs::kOnePerAxis:
      return is_no_vector || (input.shape && provably_differ(type.dim(0), input.rank()));
    case Needs::kAxes: return has_bad_axis(type.ints().value_or(ops::Ints()), input.rank());
  }
  return false;
}

// Whether some have another shape than the first, other than on `free_axis`.
bool shapes_clash(std::span<const ir::Operand> values, std::optional<int> free_axis = {}) {
  return std::any_of(values.begin(), values.end(), [&](const ir::Operand& value) {
    const ir::Type& first = values.front()->type();
    const ir::Type& type = value->type();
    if (!first.shape || !type.shape) return false;
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (axis != free_axis && provably_differ(type.dim(axis), first.dim(axis))) return true;
    }
    return type.rank() != first.rank();
  });
}

bool is_invalid(const ir::Node& node) {
  if (node.operand_count() == 0) return false;
  const std::span operands(node.operands());
  const ir::Type& input = node.input()->type();
  for (int position = 0; const ops::OperandSpec& spec : node.traits().operands.all()) {
    if (spec.needs != Needs::kNothing && breaks(spec.needs, node.operand(position)->type(), input))
      return true;
    ++position;
  }
  if (node.is("Select"_op)) return shapes_clash(operands.subspan(1));
  if (node.is("AddN"_op)) return shapes_clash(operands);
  if (node.is("Pack"_op)) {
    return shapes_clash(operands) ||
           (input.shape &&
            has_bad_axis({node.attrs().get<std::int64_t>("axis")}, input.rank() + 1));
  }
  if (node.is("ConcatV2"_op)) {
    const std::optional<std::int64_t> given = node.operand("axis"_in)->type().single_int();
    const std::optional<int> axis = ops::known_axis(given, input.rank());
    return given && input.shape && (!axis || shapes_clash(node.operands("values"_in), axis));
  }
  if (node.is("BiasAdd"_op) && node.attrs().get<std::string>("data_format") == "NHWC") {
    return provably_differ(input.dim(-1), node.operand("bias"_in)->type().dim(0));
  }
  if (node.is("StridedSlice"_op) && shapes_clash(operands.subspan(1))) return true;
  const auto is_known = [](const ir::Operand& operand) { return operand->type().ints(); };
  return node.is_any({"Slice"_op, "StridedSlice"_op}) && input.shape &&
         std::all_of(operands.begin() + 1, operands.end(), is_known) &&
         !simplify::resolved_slice(node);
}

}  // namespace

ir::Node* find_invalid_node(const ir::Region& region) {
  for (ir::Node* node : region.nodes()) {
    if (is_invalid(*node)) return node;
    for (int i = 0; i < node->region_count() && !node->is("If"_op); ++i) {
      if (ir::Node* inner = find_invalid_node(node->region(i))) return inner;
    }
  }
  return nullptr;
}

}  // namespace fuseline::passes

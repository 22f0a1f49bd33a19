#include "passes/invalid_nodes.h"

#include <algorithm>
#include <array>
#include <span>

#include "ops/operand_checks.h"
#include "passes/simplify/parts.h"

namespace fuseline::passes {
namespace {

enum class Form : std::uint8_t { kScalar, kVector, kAtMostVector, kMatrix, kOnePerAxis, kAxes };

// What an op requires of the operands from `first` to `last`. Axes are those of operand 0.
struct Requirement {
  std::string_view op_name;
  int first;
  int last;
  Form form;
};

// Of the ops that rules look through.
constexpr std::array kRequirements{
    Requirement{"All", 1, 1, Form::kAxes},
    Requirement{"Any", 1, 1, Form::kAxes},
    Requirement{"BiasAdd", 1, 1, Form::kVector},
    Requirement{"BroadcastTo", 1, 1, Form::kAtMostVector},
    Requirement{"Fill", 0, 1, Form::kAtMostVector},
    Requirement{"GatherV2", 2, 2, Form::kScalar},
    Requirement{"Max", 1, 1, Form::kAxes},
    Requirement{"Mean", 1, 1, Form::kAxes},
    Requirement{"Min", 1, 1, Form::kAxes},
    Requirement{"OneHot", 1, 3, Form::kScalar},
    Requirement{"Prod", 1, 1, Form::kAxes},
    Requirement{"RaggedFillEmptyRows", 0, 1, Form::kVector},
    Requirement{"RaggedFillEmptyRows", 2, 2, Form::kScalar},
    Requirement{"Range", 0, 2, Form::kAtMostVector},
    Requirement{"Reshape", 1, 1, Form::kAtMostVector},
    Requirement{"ReverseV2", 1, 1, Form::kVector},
    Requirement{"Slice", 1, 2, Form::kOnePerAxis},
    Requirement{"SparseFillEmptyRows", 0, 0, Form::kMatrix},
    Requirement{"SparseFillEmptyRows", 1, 2, Form::kVector},
    Requirement{"SparseReshape", 1, 2, Form::kVector},
    Requirement{"Split", 0, 0, Form::kScalar},
    Requirement{"SplitV", 1, 1, Form::kVector},
    Requirement{"StridedSlice", 1, 3, Form::kVector},
    Requirement{"Sum", 1, 1, Form::kAxes},
    Requirement{"Tile", 1, 1, Form::kOnePerAxis},
    Requirement{"Transpose", 1, 1, Form::kOnePerAxis},
};

bool provably_differ(ir::Dim a, ir::Dim b) { return a.is_known() && b.is_known() && a != b; }

bool has_bad_axis(const ops::Ints& axes, int rank) {
  return rank >= 0 && std::any_of(axes.begin(), axes.end(), [rank](std::int64_t axis) {
           return !ops::known_axis(axis, rank);
         });
}

bool breaks(Form form, const ir::Type& type, const ir::Type& input) {
  const bool is_no_vector = type.rank() == 0 || type.rank() > 1;
  switch (form) {
    case Form::kScalar: return type.rank() > 0;
    case Form::kVector: return is_no_vector;
    case Form::kAtMostVector: return type.rank() > 1;
    case Form::kMatrix: return type.shape && type.rank() != 2;
    case Form::kOnePerAxis:
      return is_no_vector || (input.shape && provably_differ(type.dim(0), input.rank()));
    case Form::kAxes: return has_bad_axis(type.ints().value_or(ops::Ints()), input.rank());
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
  const ir::Type& input = operands[0]->type();
  for (const Requirement& rule : kRequirements) {
    if (!node.is(rule.op_name)) continue;
    for (int i = rule.first; i <= rule.last; ++i) {
      if (breaks(rule.form, node.operand(i)->type(), input)) return true;
    }
  }
  if (node.is("Select")) return shapes_clash(operands.subspan(1));
  if (node.is("AddN")) return shapes_clash(operands);
  if (node.is("Pack")) {
    return shapes_clash(operands) ||
           (input.shape &&
            has_bad_axis({node.attrs().get<std::int64_t>("axis")}, input.rank() + 1));
  }
  if (node.is("ConcatV2")) {
    const std::optional<std::int64_t> given = operands.back()->type().single_int();
    const std::optional<int> axis = ops::known_axis(given, input.rank());
    return given && input.shape &&
           (!axis || shapes_clash(operands.first(operands.size() - 1), axis));
  }
  if (node.is("BiasAdd") && node.attrs().get<std::string>("data_format") == "NHWC") {
    return provably_differ(input.dim(-1), operands[1]->type().dim(0));
  }
  if (node.is("StridedSlice") && shapes_clash(operands.subspan(1))) return true;
  const auto is_known = [](const ir::Operand& operand) { return operand->type().ints(); };
  return (node.is("Slice") || node.is("StridedSlice")) && input.shape &&
         std::all_of(operands.begin() + 1, operands.end(), is_known) &&
         !simplify::resolved_slice(node);
}

}  // namespace

ir::Node* find_invalid_node(const ir::Region& region) {
  for (ir::Node* node : region.nodes()) {
    if (is_invalid(*node)) return node;
    for (int i = 0; i < node->region_count() && !node->is("If"); ++i) {
      if (ir::Node* inner = find_invalid_node(node->region(i))) return inner;
    }
  }
  return nullptr;
}

}  // namespace fuseline::passes

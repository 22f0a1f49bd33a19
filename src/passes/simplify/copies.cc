// Tensors that are written only to be read once more.

#include <algorithm>
#include <array>

#include "passes/simplify/rule_groups.h"
#include "passes/simplify/uniform.h"

namespace fuseline::passes::simplify {
namespace {

// Whether `outer` alone reads `part`, and both are concatenations along one axis.
bool is_nested(const ir::Value& part, const ir::Node& outer) {
  const ir::Node* inner = part.made_by("ConcatV2"_op);
  if (inner == nullptr || !outer.is("ConcatV2"_op) || part.uses().size() != 1 ||
      inner->parent() != outer.parent() || &part == outer.operand("axis"_in).value) {
    return false;
  }
  const std::optional<std::int64_t> axis = outer.operand("axis"_in)->type().single_int();
  return axis && inner->operand("axis"_in)->type().single_int() == axis;
}

// A whole tree at once, from its root: merging at each level would take quadratic time.
bool merge_concats(ir::Node& node, Rewriter& rewriter) {
  const ir::Value& result = *node.output();
  if (!result.uses().empty() && is_nested(result, *result.uses()[0].node)) return false;
  ir::Operands merged;
  ir::Operands pending(node.operands().rbegin(), node.operands().rend());
  while (!pending.empty()) {
    const ir::Operand part = pending.back();
    pending.pop_back();
    if (is_nested(*part.value, node)) {
      const std::span<const ir::Operand> inner = part->node()->operands("values"_in);
      pending.insert(pending.end(), inner.rbegin(), inner.rend());
    } else {
      merged.push_back(part);
    }
  }
  return merged != node.operands() && become(node, rewriter.op("ConcatV2"_op, merged));
}

// Zeros or ones that another operand would broadcast anyway are a scalar.
bool shrink_uniform_operand(ir::Node& node, Rewriter& rewriter) {
  for (int i = 0; i < node.operand_count(); ++i) {
    const ir::Operand filler = node.operand(i);
    if (filler->constant() != nullptr) continue;
    const std::optional<double> value = uniform_value(*filler.value);
    const auto covers = [&](const ir::Operand& other) {
      return other != filler && fits_within(filler->type(), other->type());
    };
    if ((value == 0.0 || value == 1.0) &&
        std::any_of(node.operands().begin(), node.operands().end(), covers)) {
      node.set_operand(i, rewriter.float_scalar(*value, filler->type().dtype));
      return true;
    }
  }
  return false;
}

constexpr std::array kCopiesRules{
    Rule{"ConcatV2"_op, merge_concats},          Rule{"AddV2"_op, shrink_uniform_operand},
    Rule{"Sub"_op, shrink_uniform_operand},      Rule{"Mul"_op, shrink_uniform_operand},
    Rule{"Maximum"_op, shrink_uniform_operand},  Rule{"Equal"_op, shrink_uniform_operand},
    Rule{"NotEqual"_op, shrink_uniform_operand}, Rule{"SelectV2"_op, shrink_uniform_operand},
};

}  // namespace

std::span<const Rule> copy_rules() { return kCopiesRules; }

}  // namespace fuseline::passes::simplify

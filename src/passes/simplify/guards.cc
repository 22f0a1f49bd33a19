// The checks and masks that no fusion absorbed, in as few ops as they need.

#include <array>

#include "graph/pattern.h"
#include "passes/assertions.h"
#include "passes/simplify/reshapes.h"
#include "passes/simplify/rule_groups.h"

namespace fuseline::passes::simplify {
namespace {

bool unwrap_assert(ir::Node& node, Rewriter& rewriter) {
  const ir::Node* check = assertion_of(node);
  if (check == nullptr || node.operand("cond"_in)->type().rank() != 0) return false;
  rewriter.set_name(check->name());
  rewriter.node("Assert"_op, check->operands(), check->attrs());
  Rewriter::replace(node, {});
  return true;
}

// Nodes are visited in order, so the others come later, and would never get to fire.
bool drop_repeated_asserts(ir::Node& node, Rewriter& /*rewriter*/) {
  for (const ir::Use& use : node.operand("condition"_in)->uses()) {
    if (use.node != &node && use.node->is("Assert"_op) && use.is("condition"_in) &&
        use.node->parent() == node.parent()) {
      Rewriter::replace(*use.node, {});
      return true;
    }
  }
  return false;
}

bool drop_reduction_of_no_axes(ir::Node& node, Rewriter& /*rewriter*/) {
  return node.operand("reduction_indices"_in)->type().element_count().is(0) &&
         become(node, node.input());
}

// How a count of rows that is given as both the least and the most is spelled.
bool drop_clamp_to_one_value(ir::Node& node, Rewriter& /*rewriter*/) {
  using namespace ir::patterns;
  static const ir::Pattern kClamp = minimum(any("bound"), maximum(any("bound"), any()));
  if (!is_integer(node.output()->type().dtype) || node.output()->type().rank() != 0) return false;
  const ir::Match found = ir::match(node.output(), kClamp);
  return found && become(node, found["bound"]);
}

// The type of the mask, if `indices` are those of a mask that always holds.
const ir::Type* full_mask(const ir::Value& indices) {
  const ir::Node* where = indices.made_by("Where"_op);
  if (where == nullptr) return nullptr;
  const ir::Type& mask = where->input()->type();
  return mask.dtype == DType::kBool && mask.range.min > 0 ? &mask : nullptr;
}

bool drop_gather_under_mask(ir::Node& node, Rewriter& /*rewriter*/) {
  const ir::Node* flatten = node.operand("indices"_in)->node();
  if (flatten == nullptr || !is_sure_reshape(*flatten)) return false;
  const ir::Type* mask = full_mask(*flatten->input().value);
  return mask != nullptr && mask->rank() == 1 &&
         ops::provably_same_shape(*mask, node.operand("indices"_in)->type()) &&
         node.attrs().get<std::int64_t>("batch_dims") == 0 &&
         ops::provably_same_shape(node.operand("params"_in)->type(), node.output()->type()) &&
         become(node, node.operand("params"_in));
}

bool flatten_under_mask(ir::Node& node, Rewriter& rewriter) {
  const ir::Type* mask = full_mask(*node.operand("indices"_in).value);
  return mask != nullptr && mask->rank() > 0 &&
         ops::provably_same_shape(*mask, node.operand("params"_in)->type()) &&
         become(node,
                rewriter.op("Reshape"_op, {node.operand("params"_in), rewriter.int_vector({-1})}));
}

constexpr std::array kGuardsRules{
    Rule{"If"_op, unwrap_assert},
    Rule{"Assert"_op, drop_repeated_asserts},
    Rule{"All"_op, drop_reduction_of_no_axes},
    Rule{"Any"_op, drop_reduction_of_no_axes},
    Rule{"Minimum"_op, drop_clamp_to_one_value},
    Rule{"GatherV2"_op, drop_gather_under_mask},
    Rule{"GatherNd"_op, flatten_under_mask},
};

}  // namespace

std::span<const Rule> guard_rules() { return kGuardsRules; }

}  // namespace fuseline::passes::simplify

#include "passes/assertions.h"

#include <algorithm>
#include <vector>

namespace fuseline::passes {
namespace {

bool has_own_assertion(const ir::Value& condition, const ir::Region* region) {
  return std::ranges::any_of(condition.uses(), [&](const ir::Use& use) {
    const ir::Node* assertion = assertion_of(*use.node);
    return assertion != nullptr && use.node->parent() == region &&
           assertion->operand("condition"_in).value == &condition;
  });
}

}  // namespace

const ir::Node* assertion_of(const ir::Node& node) {
  if (!node.is("If"_op)) return node.is("Assert"_op) ? &node : nullptr;
  const std::vector<ir::Node*> otherwise = node.region(1).nodes();
  const bool only_asserts = node.output_count() == 0 && node.region(0).nodes().empty() &&
                            otherwise.size() == 1 && otherwise[0]->is("Assert"_op) &&
                            otherwise[0]->operand("condition"_in) == node.operand("cond"_in);
  return only_asserts ? otherwise[0] : nullptr;
}

bool is_asserted(const ir::Value& condition, const ir::Region* region) {
  return has_own_assertion(condition, region) ||
         std::ranges::any_of(condition.uses(), [region](const ir::Use& use) {
           return use.node->is("All"_op) && has_own_assertion(*use.node->output(), region);
         });
}

}  // namespace fuseline::passes

#include "passes/attention/masks.h"

#include <algorithm>

#include "core/tensor_values.h"
#include "passes/match/numbers.h"
#include "passes/simplify/reshapes.h"
#include "passes/simplify/uniform.h"

namespace fuseline::passes::attention {
namespace {

// Shared operands could otherwise make a search grow with each level of the graph.
constexpr int kMostMaskNodes = 64;
constexpr std::size_t kMostFactors = 4;

bool is_complement(const ir::Node& node) {
  return node.is("Sub"_op) && scalar_number(node.operand(0)) == 1.0;
}

bool is_binary_within(const ir::Value& value, int& nodes_left) {
  const ir::Type& type = value.type();
  if (type.dtype == DType::kBool) return true;
  if (!is_numeric(type.dtype) || --nodes_left < 0) return false;
  if (is_integer(type.dtype) && type.range.min >= 0 && type.range.max <= 1) return true;
  if (const Tensor* constant = value.constant()) {
    return std::ranges::all_of(to_doubles(*constant), [](double x) { return x == 0 || x == 1; });
  }
  const ir::Node* node = value.node();
  if (node == nullptr) return false;
  const auto holds_for = [&](int i) {
    return is_binary_within(*node->operand(i).value, nodes_left);
  };
  if (simplify::is_reshape(*node) ||
      node->is_any({"Cast"_op, "Transpose"_op, "Tile"_op, "BroadcastTo"_op, "Slice"_op,
                    "StridedSlice"_op, "MatrixBandPart"_op})) {
    return holds_for(0);
  }
  if (node->is_any({"Mul"_op, "Minimum"_op, "Maximum"_op})) return holds_for(0) && holds_for(1);
  return is_complement(*node) ? holds_for(1) : simplify::uniform_value(value) == 1.0;
}

// What a comparison with a constant makes of x.
std::optional<bool> compared(const ir::Node& node, double x) {
  if (node.operand_count() != 2) return std::nullopt;
  const std::optional<double> bound = scalar_number(node.operand(1));
  if (!bound) return std::nullopt;
  if (node.is("Equal"_op)) return x == *bound;
  if (node.is("NotEqual"_op)) return x != *bound;
  if (node.is("Greater"_op)) return x > *bound;
  if (node.is("GreaterEqual"_op)) return x >= *bound;
  if (node.is("Less"_op)) return x < *bound;
  return node.is("LessEqual"_op) ? std::optional(x <= *bound) : std::nullopt;
}

// The same mask, before a conversion or a negation.
std::optional<Flags> before_recoding(const Flags& mask, const ir::Node& node) {
  const std::optional<bool> of_one = compared(node, 1);
  const bool is_test = of_one && of_one != compared(node, 0);
  const bool negates = node.is("LogicalNot"_op) || is_complement(node) || (is_test && !*of_one);
  if (!negates && !is_test && !node.is("Cast"_op)) return std::nullopt;
  const ir::Operand source = node.operand(is_complement(node) ? 1 : 0);
  if (!is_binary(*source.value)) return std::nullopt;
  return Flags{{source, mask.view.layout}, mask.kept_flag != negates};
}

// The two masks that must both keep a score, if there are such.
std::vector<Flags> conjuncts(const Flags& mask, const ir::Node& node) {
  const bool is_conjunction = mask.kept_flag
                                  ? node.is_any({"LogicalAnd"_op, "Minimum"_op, "Mul"_op})
                                  : node.is_any({"LogicalOr"_op, "Maximum"_op});
  if (!is_conjunction || std::ranges::any_of(mask.view.layout, ops::is_exact)) return {};
  std::vector<Flags> sides;
  for (const ir::Operand& operand : node.operands()) {
    const std::optional<View> view = operand_view(mask.view, operand);
    if (!view || !is_binary(*operand.value)) return {};
    sides.push_back({*view, mask.kept_flag});
  }
  return sides;
}

}  // namespace

bool is_binary(const ir::Value& value) {
  int nodes_left = kMostMaskNodes;
  return is_binary_within(value, nodes_left);
}

std::vector<Flags> factors_of(const Flags& mask, const CoveredSizes& covered,
                              std::int64_t stacked_heads) {
  std::vector<Flags> factors;
  std::vector<Flags> pending{mask};
  for (int nodes_left = kMostMaskNodes; !pending.empty(); --nodes_left) {
    const Flags flags = pending.back();
    pending.pop_back();
    const ir::Node* node = flags.view.value->node();
    if (simplify::uniform_value(*flags.view.value.value) == (flags.kept_flag ? 1.0 : 0.0) &&
        covered.covers(flags.view)) {
      continue;
    }
    if (node == nullptr || nodes_left <= 0) {
      factors.push_back(flags);
      continue;
    }
    if (const std::optional<View> source = before_move(flags.view, covered, stacked_heads)) {
      pending.push_back({*source, flags.kept_flag});
    } else if (const std::optional<Flags> plain = before_recoding(flags, *node)) {
      pending.push_back(*plain);
    } else if (const std::vector<Flags> sides = conjuncts(flags, *node);
               !sides.empty() && factors.size() + pending.size() + sides.size() <= kMostFactors) {
      pending.insert(pending.end(), sides.rbegin(), sides.rend());
    } else {
      factors.push_back(flags);
    }
  }
  return factors;
}

}  // namespace fuseline::passes::attention

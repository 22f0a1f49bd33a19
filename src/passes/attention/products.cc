#include "passes/attention/products.h"

#include <algorithm>
#include <array>
#include <map>

#include "ops/linalg/einsum_equation.h"

namespace fuseline::passes::attention {
namespace {

using ProductAxes = ops::EinsumEquation::Axes;
using Letters = std::map<int, char>;

std::optional<ProductAxes> axes_of(const ir::Node& node) {
  const std::vector ranks{node.operand(0)->type().rank(), node.operand(1)->type().rank()};
  if (ranks[0] < 0 || ranks[1] < 0 || (node.is("BatchMatMul"_op) && ranks[0] != ranks[1])) {
    return std::nullopt;
  }
  const ir::Attrs& attrs = node.attrs();
  const std::string equation =
      node.is("Einsum"_op)
          ? attrs.get<std::string>("equation")
          : fmt::format("...{},...{}->...ik", attrs.get<bool>("adj_x") ? "ji" : "ij",
                        attrs.get<bool>("adj_y") ? "kj" : "jk");
  return ops::EinsumEquation(equation).label_axes(ranks);
}

bool has_label(const ops::Labels& labels, int label) {
  return std::ranges::count(labels, label) > 0;
}

// Absent if a label has no letter, or a letter stands twice or is not among those allowed.
std::optional<std::string> spelled(const ops::Labels& labels, const Letters& letters,
                                   std::string_view allowed) {
  std::string layout;
  for (const int label : labels) {
    const auto found = letters.find(label);
    if (found == letters.end() || ops::axis_of(allowed, found->second) < 0 ||
        ops::axis_of(layout, found->second) >= 0) {
      return std::nullopt;
    }
    layout += found->second;
  }
  return layout;
}

// The second operand to be read has capitals where the product does not broadcast.
std::string with_exact_letters(std::string layout, const ops::Labels& labels,
                               const ir::Node& node) {
  for (std::size_t axis = 0; axis < layout.size(); ++axis) {
    const bool broadcasts = ops::is_broadcast_label(labels[axis]) && !node.is("BatchMatMul"_op);
    if (!broadcasts && ops::axis_of("bh", layout[axis]) >= 0) {
      layout[axis] = ops::as_exact(layout[axis]);
    }
  }
  return layout;
}

}  // namespace

bool is_product(const ir::Node& node) {
  return node.is_any({"Einsum"_op, "BatchMatMul"_op, "BatchMatMulV2"_op}) &&
         node.operand_count() == 2;
}

std::optional<ScoreProduct> as_score_product(const ir::Node& node, int key_axis) {
  const std::optional<ProductAxes> axes = axes_of(node);
  if (!axes || key_axis >= std::ssize(axes->result)) return std::nullopt;
  const int key_label = axes->result[key_axis];
  const int key_side = has_label(axes->operands[0], key_label) ? 0 : 1;
  const ops::Labels& of_key = axes->operands[key_side];
  const ops::Labels& of_query = axes->operands[1 - key_side];
  if (ops::is_broadcast_label(key_label)) return std::nullopt;

  Letters letters;
  for (const int label : of_query) letters[label] = has_label(of_key, label) ? 'd' : '?';
  std::string batch_letters = "?hb";
  for (const int label : axes->result) {
    if (label == key_label) {
      letters[label] = 'k';
    } else if (!has_label(of_key, label) && !ops::is_broadcast_label(label)) {
      letters[label] = 'q';
    } else {
      const bool is_shared = has_label(of_query, label) || ops::is_broadcast_label(label);
      letters[label] = is_shared ? batch_letters.back() : '?';
      if (batch_letters.size() > 1) batch_letters.pop_back();
    }
  }
  // Heads that are stacked on a new first axis come before the batch.
  const ir::Operand query = node.operand(1 - key_side);
  const ir::Node* stack = query->made_by("Pack"_op);
  if (stack != nullptr && stack->attrs().get<std::int64_t>("axis") == 0 && batch_letters == "?") {
    for (auto& [label, letter] : letters)
      letter = letter == 'b' ? 'h' : letter == 'h' ? 'b' : letter;
  }

  const std::optional<std::string> query_layout = spelled(of_query, letters, "bhqd");
  const std::optional<std::string> key_layout = spelled(of_key, letters, "bhkd");
  const std::optional<std::string> score_layout = spelled(axes->result, letters, "bhqk");
  if (!query_layout || !key_layout || !score_layout || ops::axis_of(*query_layout, 'd') < 0) {
    return std::nullopt;
  }
  return ScoreProduct{{query, *query_layout},
                      {node.operand(key_side), with_exact_letters(*key_layout, of_key, node)},
                      {node.output(), *score_layout}};
}

std::optional<ValueProduct> as_value_product(ir::Use use, const View& weights) {
  const ir::Node& node = *use.node;
  const std::optional<ProductAxes> axes = axes_of(node);
  if (!axes || axes->operands[use.index].size() != weights.layout.size()) return std::nullopt;
  const ops::Labels& of_weights = axes->operands[use.index];
  const ops::Labels& of_value = axes->operands[1 - use.index];
  Letters letters;
  for (const int label : of_value) letters[label] = ops::is_broadcast_label(label) ? '?' : 'e';
  for (std::size_t axis = 0; axis < of_weights.size(); ++axis) {
    letters[of_weights[axis]] = weights.layout[axis];
  }
  const std::optional<std::string> value_layout = spelled(of_value, letters, "bhke");
  const std::optional<std::string> result_layout = spelled(axes->result, letters, "bhqe");
  if (spelled(of_weights, letters, "bhqk") != weights.layout || !value_layout || !result_layout ||
      ops::axis_of(*value_layout, 'k') < 0 || ops::axis_of(*result_layout, 'e') < 0 ||
      result_layout->size() != weights.layout.size()) {
    return std::nullopt;
  }
  return ValueProduct{
      {node.operand(1 - use.index), with_exact_letters(*value_layout, of_value, node)},
      {node.output(), *result_layout}};
}

}  // namespace fuseline::passes::attention

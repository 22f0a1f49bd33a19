#include "passes/extension/expression.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/tensor_values.h"
#include "ops/operand_checks.h"
#include "passes/match/matmul.h"
#include "passes/match/numbers.h"
#include "passes/simplify/parts.h"
#include "passes/simplify/reshapes.h"

namespace fuseline::passes::scopes {
namespace {

using Kind = Expression::Kind;

bool is_sum(const ir::Node& node) {
  if (node.is("BiasAdd"_op)) return node.attrs().get<std::string>("data_format") == "NHWC";
  // Adding strings joins them, in order.
  return node.is_any({"AddV2"_op, "AddN"_op}) && node.output()->type().dtype != DType::kString;
}

std::optional<ir::Operands> factors_of(const ir::Node& node) {
  if (node.is("Mul"_op)) return node.operands();
  if (node.is("Square"_op)) return ir::Operands(2, node.input());
  if (!node.is_any({"Pow"_op, "RealDiv"_op}) || !is_floating(node.input()->type().dtype)) {
    return std::nullopt;
  }
  const double number = scalar_number(node.operand(1)).value_or(0);
  if (node.is("Pow"_op)) {
    for (const int power : {2, 3, 4}) {
      if (number == power) return ir::Operands(power, node.input());
    }
    return std::nullopt;
  }
  if (!std::isnormal(number)) return std::nullopt;
  const double factor = 1 / number;
  return ir::Operands{node.input(), node.graph().constant(from_doubles(node.input()->type().dtype,
                                                                       {}, {&factor, 1}))};
}

// As "abc,cd->abd" and "...c,cd->...d" do.
bool multiplies_last_axis_by_matrix(const ir::Node& einsum) {
  std::string equation = einsum.attrs().get<std::string>("equation");
  std::erase(equation, ' ');
  const std::size_t comma = equation.find(',');
  if (comma == std::string::npos || comma < 2 || comma + 2 >= equation.size()) return false;
  const std::string rows = equation.substr(0, comma - 1);
  const char depth = equation[comma - 1];
  const char column = equation[comma + 2];
  const std::string labels = rows + depth + column;
  const auto is_once = [&](char label) { return std::ranges::count(labels, label) == 1; };
  return equation == fmt::format("{0}{1},{1}{2}->{0}{2}", rows, depth, column) && is_once(depth) &&
         is_once(column) && einsum.input()->type().rank() >= 2 &&
         std::ranges::all_of(rows, [&](char label) { return label == '.' || is_once(label); });
}

std::optional<Expression> product_of_matrices(const ir::Node& node) {
  if (node.is("Einsum"_op) && multiplies_last_axis_by_matrix(node)) {
    return Expression{.kind = Kind::kMatMul, .operands = node.operands()};
  }
  if (!is_matmul(node)) return std::nullopt;
  if (node.output()->type().dtype != node.input()->type().dtype) return std::nullopt;
  return Expression{.kind = Kind::kMatMul,
                    .operands = node.operands(),
                    .transposes_a = transposes_a(node),
                    .transposes_b = transposes_b(node)};
}

// reshape(reshape(x, [-1, k]) @ w, x.shape[:-1] + [n]), as Keras 2 writes a Dense layer.
std::optional<Expression> tensordot(const ir::Node& outer) {
  const ir::Node* product = outer.is("Reshape"_op) ? outer.input()->made_by("MatMul"_op) : nullptr;
  const ir::Node* inner = product != nullptr ? product->input()->made_by("Reshape"_op) : nullptr;
  std::optional<Expression> found = inner != nullptr ? product_of_matrices(*product) : std::nullopt;
  if (!found || found->transposes_a) return std::nullopt;
  const ir::Type& x = inner->input()->type();
  if (x.rank() < 2) return std::nullopt;
  ir::Type expected = x.layout();
  expected.shape->back() = product->output()->type().dim(1);
  const ir::Dim depth = product->operand(1)->type().dim(found->transposes_b ? 1 : 0);
  if (!provably_equal(x.dim(-1), depth) || !provably_same_shape(expected, outer.output()->type())) {
    return std::nullopt;
  }
  found->operands[0] = inner->input();
  return found;
}

}  // namespace

Expression expression_of(const ir::Value& value) {
  if (value.node() == nullptr || value.constant() != nullptr) return {};
  const ir::Node& node = *value.node();
  if (is_sum(node)) return {Kind::kSum, node.operands()};
  if (auto factors = factors_of(node)) return {Kind::kProduct, std::move(*factors)};
  if (auto product = product_of_matrices(node)) return std::move(*product);
  if (auto product = tensordot(node)) return std::move(*product);
  if (simplify::is_reshape(node) || simplify::only_adds_axes(node))
    return {Kind::kReshape, {node.input()}};
  if (node.is_any({"Slice"_op, "StridedSlice"_op})) {
    return {.kind = Kind::kPart, .operands = {node.input()}, .part = simplify::part_taken(node)};
  }
  if (node.is_any({"Split"_op, "SplitV"_op, "Unpack"_op})) {
    return {.kind = Kind::kPart,
            .operands = {node.operand("value"_in)},
            .part = simplify::part_split_off(value)};
  }
  return {Kind::kOther, node.operands()};
}

}  // namespace fuseline::passes::scopes

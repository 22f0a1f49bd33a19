#include "passes/loops/fills.h"

#include <algorithm>

#include "core/tensor_values.h"

namespace fuseline::passes {
namespace {

bool holds_only(const Tensor& constant, double number) {
  if (!is_numeric(constant.dtype())) return false;
  // Most constants are weights, and differ at once.
  if (constant.size() > 0 && to_doubles(constant.view(0, {1}))[0] != number) return false;
  const std::vector<double> elements = to_doubles(constant);
  return std::all_of(elements.begin(), elements.end(), [=](double x) { return x == number; });
}

}  // namespace

bool is_filled_with(const ir::Value* value, double number) {
  while (const ir::Node* node = value->node()) {
    if (value->constant() != nullptr) return holds_only(*value->constant(), number);
    if (node->is("ZerosLike"_op)) return number == 0;
    if (node->is("OnesLike"_op)) return number == 1;
    if (node->is_any({"Fill"_op, "Split"_op})) {
      value = node->operand("value"_in).value;
    } else if (node->is_any({"Tile"_op, "Reshape"_op, "ExpandDims"_op, "Squeeze"_op,
                             "BroadcastTo"_op, "Transpose"_op, "Slice"_op, "StridedSlice"_op,
                             "FillSizes"_op, "TileBySizes"_op, "ReshapeToSizes"_op,
                             "BroadcastToSizes"_op}) ||
               (number == 0 && node->is("Sum"_op))) {
      value = node->input().value;
    } else {
      break;
    }
  }
  return false;
}

bool is_matrix_fill(const ir::Value* fill, double number, std::int64_t width) {
  const ir::Type& type = fill->type();
  return (type.rank() == 0 || ((type.rank() == 1 || type.rank() == 2) &&
                               (type.dim(-1).is(width) || type.dim(-1).is(1)))) &&
         is_filled_with(fill, number);
}

}  // namespace fuseline::passes

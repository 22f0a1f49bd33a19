#include "passes/loops/fills.h"

#include <algorithm>

#include "core/tensor_values.h"
#include "passes/loops/op_classes.h"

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
    if (node->is("ZerosLike")) return number == 0;
    if (node->is("OnesLike")) return number == 1;
    if (node->is("Fill") || node->is("Split")) {
      value = node->operand(1).value;
    } else if (is_one_of(*node, {"Tile", "Reshape", "ExpandDims", "Squeeze", "BroadcastTo",
                                 "Transpose", "Slice", "StridedSlice", "FillSizes", "TileBySizes",
                                 "ReshapeToSizes", "BroadcastToSizes"}) ||
               (number == 0 && node->is("Sum"))) {
      value = node->operand(0).value;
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

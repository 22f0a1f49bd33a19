#include "passes/loops/op_classes.h"

#include <algorithm>

namespace fuseline::passes {

bool is_one_of(const ir::Node& node, std::initializer_list<std::string_view> op_names) {
  return std::find(op_names.begin(), op_names.end(), node.op_name()) != op_names.end();
}

bool is_total_elementwise(const ir::Node& node) {
  if (is_one_of(node, {"Cast", "SelectV2"})) return true;
  if (!node.traits().elementwise || node.purity() != ops::Purity::kPure ||
      is_one_of(node, {"Select", "BiasAdd", "AddN", "ClipByValue"})) {
    return false;
  }
  const DType dtype = node.operand(0)->type().dtype;
  if (is_floating(dtype) || dtype == DType::kBool) return true;
  // Integer division and powers refuse some values.
  return is_one_of(node, {"AddV2", "Sub", "Mul", "Neg", "Minimum", "Maximum", "Less", "LessEqual",
                          "Greater", "GreaterEqual", "Equal", "NotEqual"});
}

bool is_last_axis(const ir::Value* axis, int rank) {
  const std::optional<std::int64_t> value = axis->type().single_int();
  return value && rank > 0 && (*value == -1 || *value == rank - 1);
}

}  // namespace fuseline::passes

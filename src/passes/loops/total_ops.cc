#include "passes/loops/total_ops.h"

namespace fuseline::passes {

bool is_total_elementwise(const ir::Node& node) {
  if (node.is_any({"Cast"_op, "SelectV2"_op})) return true;
  if (!node.traits().elementwise || node.purity() != ops::Purity::kPure ||
      node.is_any({"Select"_op, "BiasAdd"_op, "AddN"_op, "ClipByValue"_op})) {
    return false;
  }
  const DType dtype = node.input()->type().dtype;
  if (is_floating(dtype) || dtype == DType::kBool) return true;
  // Integer division and powers refuse some values.
  return node.is_any({"AddV2"_op, "Sub"_op, "Mul"_op, "Neg"_op, "Minimum"_op, "Maximum"_op,
                      "Less"_op, "LessEqual"_op, "Greater"_op, "GreaterEqual"_op, "Equal"_op,
                      "NotEqual"_op});
}

}  // namespace fuseline::passes

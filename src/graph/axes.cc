#include "graph/axes.h"

namespace fuseline::ir {

AxisMap axis_map_of(const Node& node) {
  std::vector<const Type*> operands;
  std::vector<const Type*> results;
  operands.reserve(node.operand_count());
  results.reserve(node.output_count());
  for (const Operand& operand : node.operands()) operands.push_back(&operand->type());
  for (const Value* output : node.outputs()) results.push_back(&output->type());
  return {*node.instance().op, operands, results};
}

bool reads_only_shape(const Node& node) {
  const AxisMap map = axis_map_of(node);
  for (int i = 0; i < node.operand_count(); ++i) {
    if (map[ops::In(i)].use != AxisMap::Use::kShape) return false;
  }
  return node.operand_count() > 0 && node.purity() == ops::Purity::kPure;
}

}  // namespace fuseline::ir

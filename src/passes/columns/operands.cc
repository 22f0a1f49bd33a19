#include "passes/columns/operands.h"

#include <algorithm>
#include <limits>

#include "ops/parsing/record_parser.h"
#include "passes/simplify/reshapes.h"

namespace fuseline::passes::columns {

bool is_feature(ir::Operand value) {
  while (value->node() != nullptr && simplify::is_reshape(*value->node())) {
    value = value->node()->input();
  }
  const ir::Node* node = value->node();
  if (node == nullptr) return value->region()->owner() == nullptr;
  return node->is_any({"PresentValues"_op, "PaddedRows"_op}) ||
         dynamic_cast<const ops::RecordParser*>(node->instance().op.get()) != nullptr;
}

std::int64_t setting(const ir::Node& node, std::string_view name) {
  return node.attrs().get<ops::Ints>(name).front();
}

}  // namespace fuseline::passes::columns

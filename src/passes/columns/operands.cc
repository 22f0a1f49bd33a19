#include "passes/columns/operands.h"

#include <algorithm>
#include <limits>

#include "ops/parsing/record_parser.h"
#include "passes/simplify/reshapes.h"

namespace fuseline::passes::columns {

std::optional<std::int64_t> scalar_int(ir::Operand operand) {
  return operand->type().rank() == 0 ? operand->type().single_int() : std::nullopt;
}

bool spells(ir::Operand vector, const ir::Dims& sizes) {
  const auto& elements = vector->type().elements;
  return elements && std::equal(elements->begin(), elements->end(), sizes.begin(), sizes.end(),
                                ops::provably_equal);
}

ir::Operand before_exact_casts(ir::Operand value) {
  using Narrow = std::numeric_limits<std::int32_t>;
  while (const ir::Node* cast = value->made_by("Cast"_op)) {
    const ir::Type& from = cast->input()->type();
    const bool fits = value->type().dtype == DType::kInt64 ||
                      (from.range.min >= Narrow::min() && from.range.max <= Narrow::max());
    if (!is_index_type(from.dtype) || !is_index_type(value->type().dtype) || !fits) break;
    value = cast->input();
  }
  return value;
}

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

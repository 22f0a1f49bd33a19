#include "passes/match/indices.h"

#include <limits>

#include "core/tensor_values.h"

namespace fuseline::passes {
namespace {

const ir::Node* index_cast_to(ir::Operand value) {
  const ir::Node* cast = value->made_by("Cast"_op);
  const bool is_between_indices =
      cast != nullptr && is_index(value->type().dtype) && is_index(cast->input()->type().dtype);
  return is_between_indices ? cast : nullptr;
}

}  // namespace

ir::Operand before_index_casts(ir::Operand value) {
  while (const ir::Node* cast = index_cast_to(value)) value = cast->input();
  return value;
}

ir::Operand before_exact_casts(ir::Operand value) {
  using Narrow = std::numeric_limits<std::int32_t>;
  while (const ir::Node* cast = index_cast_to(value)) {
    const ops::IntRange range = cast->input()->type().range;
    const bool fits = value->type().dtype == DType::kInt64 ||
                      (range.min >= Narrow::min() && range.max <= Narrow::max());
    if (!fits) break;
    value = cast->input();
  }
  return value;
}

ir::Operand range_limit(const ir::Value& value) {
  const ir::Node* range = value.made_by("Range"_op);
  const bool counts_up = range != nullptr && range->operand("start"_in)->type().single_int() == 0 &&
                         range->operand("delta"_in)->type().single_int() == 1;
  return counts_up ? range->operand("limit"_in) : ir::Operand();
}

std::optional<std::int64_t> constant_count(const ir::Value& value) {
  const Tensor* constant = value.constant();
  if (constant == nullptr || !is_integer(constant->dtype())) return std::nullopt;
  std::int64_t count = 0;
  for (const std::int64_t number : to_ints(*constant)) {
    if (number != count++) return std::nullopt;
  }
  return count;
}

Gathered as_gather(ir::Operand value) {
  const ir::Node* gather = value->made_by("GatherV2"_op);
  if (gather == nullptr || gather->operand("axis"_in)->type().single_int() != 0 ||
      gather->attrs().get<std::int64_t>("batch_dims") != 0) {
    return {};
  }
  return {gather->operand("params"_in), gather->operand("indices"_in)};
}

}  // namespace fuseline::passes

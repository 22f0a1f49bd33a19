#include "passes/match/numbers.h"

#include <algorithm>

#include "core/tensor_values.h"

namespace fuseline::passes {

std::optional<std::int64_t> scalar_int(ir::Operand value) {
  return value->type().rank() == 0 ? value->type().single_int() : std::nullopt;
}

std::optional<double> scalar_number(ir::Operand value) {
  const ir::Type& type = value->type();
  return type.rank() == 0 && is_numeric(type.dtype) ? as_number(value) : std::nullopt;
}

std::optional<double> as_number(ir::Operand value) {
  const Tensor* constant = value->constant();
  if (constant == nullptr || constant->size() != 1 ||
      !(is_numeric(constant->dtype()) || constant->dtype() == DType::kBool)) {
    return std::nullopt;
  }
  return to_doubles(*constant)[0];
}

bool spells(ir::Operand value, const ir::Dims& sizes) {
  const std::optional<ir::Dims>& elements = value->type().elements;
  return elements && std::ranges::equal(*elements, sizes, ops::provably_equal);
}

}  // namespace fuseline::passes

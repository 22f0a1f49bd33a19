#include "keras/layers/promotion.h"

#include <algorithm>
#include <tuple>

namespace fuseline::keras {
namespace {

struct Precedence {
  int kind = -1;  // Bool, integer, float, text.
  bool is_tensor = false;
  std::size_t width = 0;
  DType dtype = DType::kFloat32;
};

int kind_of(DType dtype) {
  if (dtype == DType::kBool) return 0;
  if (is_integer(dtype)) return 1;
  return is_floating(dtype) ? 2 : 3;
}

void raise_to(Precedence& highest, const Datum& operand) {
  if (operand.is_list()) {
    for (const Datum& item : operand.items()) raise_to(highest, item);
    return;
  }
  DType dtype = DType::kFloat32;
  if (operand.is_tensor()) dtype = dtype_of(operand.tensor().value);
  if (operand.is_bool()) dtype = DType::kBool;
  if (operand.is_int()) dtype = DType::kInt32;
  if (operand.is_text()) dtype = DType::kString;
  const Precedence own{kind_of(dtype), operand.is_tensor(), size_of(dtype), dtype};
  const auto order = [](const Precedence& p) { return std::tie(p.kind, p.is_tensor, p.width); };
  if (order(own) > order(highest)) highest = own;
}

}  // namespace

std::vector<Value*> promote(const Emitter& emit, const std::vector<Datum>& operands) {
  Precedence highest;
  for (const Datum& operand : operands) raise_to(highest, operand);
  std::vector<Value*> values;
  values.reserve(operands.size());
  for (const Datum& operand : operands) {
    values.push_back(emit.cast(emit.value_of(operand, highest.dtype), highest.dtype));
  }
  return values;
}

}  // namespace fuseline::keras

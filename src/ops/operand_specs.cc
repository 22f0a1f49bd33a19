#include "ops/operand_specs.h"

#include <algorithm>

#include "core/check.h"

namespace fuseline::ops {

void OperandSpecs::check_count(int operands) const {
  FL_CHECK(count().value_or(operands) == operands, "expected {} inputs, found {}", size_, operands);
}

const OperandSpec* OperandSpecs::find(OperandName name) const {
  for (const OperandSpec& spec : all()) {
    if (spec.name == name.text()) return &spec;
  }
  return nullptr;
}

std::optional<OperandRange> OperandSpecs::locate(OperandName name, int operands) const {
  const OperandSpec* spec = find(name);
  if (spec == nullptr) return std::nullopt;
  const int index = static_cast<int>(spec - specs_.data());
  const auto variadics_before =
      std::ranges::count(all().first(index), true, &OperandSpec::is_variadic);
  if (!spec->is_variadic && variadics_before == 0) return OperandRange{index, 1};

  const int singles = static_cast<int>(size_) - variadics_;
  FL_CHECK(operands >= singles, "expected at least {} inputs, found {}", singles, operands);
  if (spec->is_variadic && variadics_ == 1) return OperandRange{index, operands - singles};
  if (variadics_before < variadics_) return std::nullopt;
  return OperandRange{operands - static_cast<int>(size_) + index, 1};
}

}  // namespace fuseline::ops

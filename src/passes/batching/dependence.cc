#include "passes/batching/dependence.h"

#include <algorithm>

#include "ops/inference.h"

namespace fuseline::passes::batching {

ir::Dim Symbols::add(Kind kind) {
  kinds_.push_back(kind);
  return ir::Dim::symbol(std::ssize(kinds_) - 1);
}

bool Symbols::is_shared(ir::Dim size) const {
  return !size.is_unknown() && std::ranges::all_of(size.symbols(), [&](std::int64_t id) {
    return kinds_[id] == Kind::kShared;
  });
}

std::optional<ops::Factor> Symbols::as_sum(ir::Dim size) const {
  for (const std::int64_t id : size.symbols()) {
    if (kinds_[id] == Kind::kShared || kinds_[id] == Kind::kLongestRow) continue;
    const ir::Dim sum = ir::Dim::symbol(id);
    const ops::Factor factor{.size = sum, .inner = exact_quotient(size, sum)};
    if (is_shared(factor.inner)) return factor;
  }
  return std::nullopt;
}

void Dependence::settle(Symbols& symbols) {
  for (int axis = 0; axis < type.rank() && !is(Kind::kMixed); ++axis) {
    ir::Dim& size = (*type.shape)[axis];
    bool agrees = true;
    if (is(Kind::kRows) && axis == rows.axis) {
      const ir::Dim own = rows.outer * rows.size * rows.inner;
      // Inference may have its own name for the number of new entries.
      const bool is_renamed = size.is_symbolic() && rows.size != Symbols::rows();
      agrees = own.is_symbolic() && (size == own || size.is_unknown() || is_renamed);
      size = own;
    } else if (!is(Kind::kOffsets) && !(padding && axis == padding->axis)) {
      if (ops::as_size(size).is_unknown()) size = symbols.add(Symbols::Kind::kShared);
      agrees = symbols.is_shared(size);
    }
    if (!agrees) kind = Kind::kMixed;
  }
  if (numbering && type.dim(-1).is(1)) numbering->column = ops::AxisMap::kEveryColumn;
  if (is(Kind::kMixed)) *this = {.type = ir::Type(type.dtype), .mixed_by = mixed_by};
}

}  // namespace fuseline::passes::batching

#include "passes/match/axes.h"

#include <algorithm>
#include <cstdint>

#include "ops/operand_checks.h"

namespace fuseline::passes {

std::optional<int> working_axis(const ir::Node& node) {
  const bool joins = node.is_any({"Pack"_op, "ConcatV2"_op});
  const ir::Type& whole = joins ? node.output()->type() : node.operand("value"_in)->type();
  if (node.is_any({"Pack"_op, "Unpack"_op})) {
    return ops::known_axis(node.attrs().get<std::int64_t>("axis"), whole.rank());
  }
  const ir::Operand axis = node.operand(joins ? "axis"_in : "split_dim"_in);
  return ops::known_axis(axis->type().single_int(), whole.rank());
}

bool is_last_axis(ir::Operand axis, int rank) {
  return ops::known_axis(axis->type().single_int(), rank) == rank - 1;
}

int trailing_axis_count(ir::Operand axes, int rank) {
  ops::Ints named = axes->type().ints().value_or(ops::Ints());
  for (std::int64_t& axis : named) axis += axis < 0 ? rank : 0;
  std::ranges::sort(named);
  const int count = static_cast<int>(named.size());
  for (int i = 0; i < count; ++i) {
    if (named[i] != rank - count + i) return 0;
  }
  return count;
}

}  // namespace fuseline::passes

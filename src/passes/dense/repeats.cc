#include "passes/dense/repeats.h"

#include <algorithm>

#include "passes/match/axes.h"

namespace fuseline::passes {
namespace {

ir::Operand source_of_join(const ir::Node& join) {
  const bool packs = join.is("Pack"_op);
  const std::span<const ir::Operand> values = join.operands("values"_in);
  const bool repeats = working_axis(join) == join.output()->type().rank() - 2 &&
                       (packs || values[0]->type().dim(-2).is(1)) &&
                       std::ranges::count(values, values[0]) == std::ssize(values);
  return repeats ? values[0] : ir::Operand();
}

ir::Operand source_of_spread(const ir::Node& spread) {
  const ir::Type& from = spread.input()->type();
  const ir::Type& to = spread.output()->type();
  if (from.rank() < 1 || from.rank() > to.rank()) return {};
  for (int axis = -to.rank(); axis < 0; ++axis) {
    const ir::Dim size = -axis > from.rank() ? 1 : from.dim(axis);
    const bool fits =
        axis == -2 ? size.is(1)
                   : provably_equal(size, to.dim(axis)) || (axis == -to.rank() && size.is(1));
    if (!fits) return {};
  }
  return spread.input();
}

// reshape(tile(query, [1, T]), [-1, T, width]), which is how attention units and tf.repeat spell
// it.
ir::Operand source_of_unfolded_tile(const ir::Node& reshape) {
  const ir::Node* tile = reshape.input()->made_by("Tile"_op);
  const ir::Type& copies = reshape.output()->type();
  if (tile == nullptr || copies.rank() != 3) return {};
  const ir::Type& query = tile->input()->type();
  const std::optional<ir::Dims>& multiples = tile->operand("multiples"_in)->type().elements;
  if (!multiples || std::ssize(*multiples) != query.rank() ||
      std::ranges::count(*multiples, ir::Dim(1)) != query.rank() - 1) {
    return {};
  }
  ir::Dim copied = 1;
  for (int axis = query.rank() - 1;; --axis) {
    copied = copied * query.dim(axis);
    if ((*multiples)[axis].is(1)) continue;
    const bool fits =
        provably_equal((*multiples)[axis], copies.dim(1)) && provably_equal(copied, copies.dim(2));
    return fits ? tile->input() : ir::Operand();
  }
}

}  // namespace

std::optional<Repeat> Repeat::of(const ir::Value& copies) {
  const ir::Node* node = copies.node();
  const ir::Type& type = copies.type();
  if (node == nullptr || type.rank() < 2 || type.dim(-2).is(1) || !type.dim(-1).is_known() ||
      type.dim(-1).is(0)) {
    return std::nullopt;
  }
  ir::Operand source;
  if (node->is_any({"ConcatV2"_op, "Pack"_op})) source = source_of_join(*node);
  if (node->is_any({"Tile"_op, "BroadcastTo"_op})) source = source_of_spread(*node);
  if (node->is("Reshape"_op)) source = source_of_unfolded_tile(*node);
  return source ? std::optional(Repeat{&copies, source}) : std::nullopt;
}

ir::Operand Repeat::row(const ir::Builder& builder) const {
  if (copies->made_by("Reshape"_op) != nullptr) {
    return builder.op("Reshape"_op,
                      {source, builder.int_vector({-1, 1, copies->type().dim(-1).value()})});
  }
  const std::int64_t axis = copies->made_by("Pack"_op) != nullptr ? -2 : 0;
  ir::Operand row = source;
  for (int rank = source->type().rank(); rank < copies->type().rank(); ++rank) {
    row = builder.op("ExpandDims"_op, {row, builder.int_scalar(axis)});
  }
  return row;
}

}  // namespace fuseline::passes

#include "passes/loops/columns.h"

#include "passes/match/axes.h"
#include "passes/simplify/parts.h"

namespace fuseline::passes {

std::int64_t matrix_width(const ir::Value* value) {
  const ir::Dim width = value->type().dim(1);
  return value->type().rank() == 2 && width.is_known() ? width.value() : -1;
}

std::optional<ColumnSlice> as_column_slice(const ir::Value* value) {
  const ir::Node* node = value->node();
  if (node == nullptr || matrix_width(value) < 0) return std::nullopt;
  std::optional<ColumnSlice> slice;
  if (node->is_any({"Split"_op, "SplitV"_op})) {
    if (const auto part = simplify::part_split_off(*value); part && part->axis == 1) {
      slice = ColumnSlice{node->operand("value"_in), part->begin, part->count};
    }
  } else if (const auto resolved = simplify::resolved_slice(*node);
             resolved && resolved->only_axis() == 1) {
    const ops::AxisSlice& axis = resolved->axes[1];
    if (axis.begin.is_known() && axis.step.is(1)) {
      slice = ColumnSlice{node->input(), axis.begin.value(), matrix_width(value)};
    }
  }
  const bool fits =
      slice && slice->first >= 0 && slice->first + slice->count <= matrix_width(slice->whole.value);
  return fits ? slice : std::nullopt;
}

ir::Operands column_parts(ir::Operand value) {
  const ir::Node* concat = value->made_by("ConcatV2"_op);
  if (concat == nullptr || value->type().rank() != 2 || working_axis(*concat) != 1) {
    return {value};
  }
  const std::span<const ir::Operand> parts = concat->operands("values"_in);
  return {parts.begin(), parts.end()};
}

ir::Value* take_columns(const ir::Builder& builder, ir::Operand whole, std::int64_t first,
                        std::int64_t count) {
  if (first == 0 && whole->type().dim(-1).is(count)) return whole.value;
  ops::Ints begin(whole->type().rank() - 1, 0);
  ops::Ints size(begin.size(), -1);
  begin.push_back(first);
  size.push_back(count);
  return builder.op("Slice"_op, {whole, builder.int_vector(begin), builder.int_vector(size)});
}

ir::Operand join_columns(const ir::Builder& builder, ir::Operands parts) {
  if (parts.size() == 1) return parts[0];
  parts.emplace_back(builder.int_scalar(-1));
  return builder.op("ConcatV2"_op, parts);
}

ir::Value* sizes_of(const ir::Builder& builder, ir::Operand tensor, const ops::Ints& axes) {
  return builder.op("GatherV2"_op, {builder.op("Shape"_op, {tensor}), builder.int_vector(axes),
                                    builder.int_scalar(0)});
}

}  // namespace fuseline::passes

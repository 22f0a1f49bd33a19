// Loops written by hand read x[i], x[:, i] or gather(x, i) rather than a list.

#include <algorithm>
#include <numeric>

#include "passes/loops/loop_rules.h"
#include "passes/loops/scan_loop.h"
#include "passes/loops/trip_count.h"

namespace fuseline::passes {
namespace {

// One entry of a vector that is packed from scalars, or null.
ir::Value* packed_entry(const ir::Value* vector, int index) {
  const ir::Node* pack = vector->made_by("Pack"_op);
  return pack != nullptr && index < pack->operand_count() ? pack->operand(index).value : nullptr;
}

// The axis that `read` indexes by the step, taking all of the others.
std::optional<int> indexed_axis(const ir::Node& read, const ir::Value* step) {
  if (read.is("GatherV2"_op)) {
    const std::int64_t axis = read.operand("axis"_in)->type().single_int().value_or(-1);
    const bool is_plain = read.attrs().get<std::int64_t>("batch_dims") == 0;
    return read.operand("indices"_in).value == step && axis >= 0 && is_plain
               ? std::optional<int>(axis)
               : std::nullopt;
  }
  if (!read.is("StridedSlice"_op)) return std::nullopt;
  const auto mask = [&read](std::string_view name) { return read.attrs().get<std::int64_t>(name); };
  const std::optional<ops::Ints> strides = read.operand("strides"_in)->type().ints();
  if (!strides || std::ssize(*strides) > read.input()->type().rank() ||
      mask("new_axis_mask") != 0 || mask("ellipsis_mask") != 0) {
    return std::nullopt;
  }
  std::optional<int> found;
  for (int axis = 0; axis < std::ssize(*strides); ++axis) {
    const std::int64_t bit = std::int64_t{1} << axis;
    if ((*strides)[axis] != 1) return std::nullopt;
    if (mask("shrink_axis_mask") == bit && (mask("begin_mask") & bit) == 0 &&
        packed_entry(read.operand("begin"_in).value, axis) == step) {
      found = axis;
    } else if ((mask("begin_mask") & mask("end_mask") & ~mask("shrink_axis_mask") & bit) == 0) {
      return std::nullopt;
    }
  }
  return found;
}

ir::Operand with_axis_first(const ir::Builder& builder, ir::Operand tensor, int axis) {
  if (axis == 0) return tensor;
  ops::Ints order(tensor->type().rank());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
  return builder.op("Transpose"_op, {tensor, builder.int_vector(order)});
}

}  // namespace

bool slice_indexed_reads(ir::Node& scan, Rewriter& rewriter) {
  ScanLoop loop(scan);
  bool changed = false;
  for (const ir::Node* read : loop.body().nodes()) {
    const std::optional<int> axis = indexed_axis(*read, loop.step);
    if (!axis) continue;
    const ir::Operand whole = read->input();
    // A loop over part of a table must not have the whole of it transposed or computed on.
    if (!loop.is_invariant(whole.value) || !runs_to_end(loop.steps, whole->type().dim(*axis))) {
      continue;
    }
    loop.replace(read->output(), loop.add_sequence(with_axis_first(rewriter, whole, *axis)));
    changed = true;
  }
  if (changed) loop.commit();
  return changed;
}

}  // namespace fuseline::passes

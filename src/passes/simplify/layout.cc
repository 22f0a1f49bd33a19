// Ops that leave every element where it was go, and those that only move them merge.

#include <algorithm>
#include <array>
#include <functional>

#include "ops/array/reshape.h"
#include "ops/operand_checks.h"
#include "passes/match/axes.h"
#include "passes/match/indices.h"
#include "passes/simplify/parts.h"
#include "passes/simplify/reshapes.h"
#include "passes/simplify/rule_groups.h"
#include "passes/simplify/uniform.h"

namespace fuseline::passes::simplify {
namespace {

bool keeps_shape(const ir::Node& node) {
  return ops::provably_same_shape(node.input()->type(), node.output()->type());
}

bool drop_round_trip(ir::Node& node, Rewriter& /*rewriter*/) {
  for (const ir::Node* step = &node; step != nullptr && is_sure_reshape(*step);
       step = step->input()->node()) {
    if (ops::provably_same_shape(step->input()->type(), node.output()->type())) {
      return become(node, step->input());
    }
  }
  return false;
}

// In an empty tensor, what -1 stands for beside a size of 0 depends on the operand's other sizes.
bool depends_on_count_alone(const ir::Type& sizes) {
  if (!sizes.elements) return false;
  const ir::Dims& all = *sizes.elements;
  const auto may_be_open = [](ir::Dim size) { return size.is_unknown() || size.is(-1); };
  const auto may_be_zero = [](ir::Dim size) { return !size.is_known() || size.is(0); };
  return std::none_of(all.begin(), all.end(), may_be_open) ||
         std::none_of(all.begin(), all.end(), may_be_zero);
}

// Whether the Reshape `inner` accepts every tensor that the Reshape `outer` does.
bool is_implied(const ir::Node& inner, const ir::Node& outer) {
  const std::optional<ops::Ints> inner_sizes = inner.operand("shape"_in)->type().ints();
  const std::optional<ops::Ints> outer_sizes = outer.operand("shape"_in)->type().ints();
  if (!inner_sizes || !outer_sizes || inner.operand("shape"_in)->type().rank() != 1) return false;
  ir::Dims accepted(outer_sizes->begin(), outer_sizes->end());
  std::replace(accepted.begin(), accepted.end(), ir::Dim(-1), ir::Dim::symbol(-1));
  return ops::reshape_always_fits(accepted, {inner_sizes->begin(), inner_sizes->end()});
}

bool merge_reshapes(ir::Node& node, Rewriter& rewriter) {
  const ir::Node* inner = node.input()->node();
  if (inner == nullptr) return false;
  const bool takes_sizes = inner->is("Reshape"_op);
  if (takes_sizes && !depends_on_count_alone(node.operand("shape"_in)->type())) return false;
  if (!is_sure_reshape(*inner) && !(takes_sizes && is_implied(*inner, node))) return false;
  return become(node, rewriter.op("Reshape"_op, {inner->input(), node.operand("shape"_in)}));
}

bool merge_transposes(ir::Node& node, Rewriter& rewriter) {
  std::optional<ops::Ints> order = axis_order(node);
  if (!order) return false;
  if (std::is_sorted(order->begin(), order->end())) return become(node, node.input());
  const ir::Node* inner = node.input()->made_by("Transpose"_op);
  const std::optional<ops::Ints> inner_order = inner != nullptr ? axis_order(*inner) : std::nullopt;
  if (!inner_order) return false;
  for (std::int64_t& axis : *order) axis = (*inner_order)[axis];
  return become(node, rewriter.op("Transpose"_op, {inner->input(), rewriter.int_vector(*order)}));
}

// Whether the operand `name` holds only `value`, in `shape_per_axis` for each axis of the input.
bool is_steered_by(const ir::Node& node, ops::OperandName name, const Shape& shape_per_axis,
                   std::int64_t value) {
  Shape shape = shape_per_axis;
  shape.insert(0, node.input()->type().rank());
  const ir::Type& type = node.operand(name)->type();
  return type.static_shape() == shape && type.range == ops::IntRange{value, value};
}

bool drop_tile(ir::Node& node, Rewriter& /*rewriter*/) {
  return is_steered_by(node, "multiples"_in, {}, 1) && become(node, node.input());
}

bool drop_pad(ir::Node& node, Rewriter& /*rewriter*/) {
  return is_steered_by(node, "paddings"_in, {2}, 0) && become(node, node.input());
}

bool drop_broadcast(ir::Node& node, Rewriter& /*rewriter*/) {
  return keeps_shape(node) && become(node, node.input());
}

bool drop_shape_check(ir::Node& node, Rewriter& /*rewriter*/) {
  return surely_has_shape(node.input()->type(), node.attrs().get<PartialShape>("shape")) &&
         become(node, node.input());
}

bool drop_whole_slice(ir::Node& node, Rewriter& /*rewriter*/) {
  const std::optional<ops::ResolvedSlice> slice = resolved_slice(node);
  const auto is_whole = [](const ops::AxisSlice& axis) { return axis.is_whole; };
  return slice && slice->new_axes.empty() &&
         std::all_of(slice->axes.begin(), slice->axes.end(), is_whole) && keeps_shape(node) &&
         become(node, node.input());
}

bool drop_gather_of_all(ir::Node& node, Rewriter& /*rewriter*/) {
  const ir::Value& indices = *node.operand("indices"_in).value;
  return indices.type().rank() == 1 && node.attrs().get<std::int64_t>("batch_dims") == 0 &&
         keeps_shape(node) && (range_limit(indices) || constant_count(indices)) &&
         become(node, node.operand("params"_in));
}

bool drop_lone_concat(ir::Node& node, Rewriter& /*rewriter*/) {
  const std::span<const ir::Operand> values = node.operands("values"_in);
  return values.size() == 1 && working_axis(node) && become(node, values[0]);
}

bool drop_lone_split(ir::Node& node, Rewriter& /*rewriter*/) {
  return node.output_count() == 1 && working_axis(node) && become(node, node.operand("value"_in));
}

constexpr std::array kLayoutRules{
    Rule{"Reshape"_op, drop_round_trip},
    Rule{"ExpandDims"_op, drop_round_trip},
    Rule{"Squeeze"_op, drop_round_trip},
    Rule{"Reshape"_op, merge_reshapes},
    Rule{"Transpose"_op, merge_transposes},
    Rule{"Tile"_op, drop_tile},
    Rule{"Pad"_op, drop_pad},
    Rule{"BroadcastTo"_op, drop_broadcast},
    Rule{"EnsureShape"_op, drop_shape_check},
    Rule{"Slice"_op, drop_whole_slice},
    Rule{"StridedSlice"_op, drop_whole_slice},
    Rule{"GatherV2"_op, drop_gather_of_all},
    Rule{"ConcatV2"_op, drop_lone_concat},
    Rule{"Split"_op, drop_lone_split},
};

}  // namespace

std::span<const Rule> layout_rules() { return kLayoutRules; }

}  // namespace fuseline::passes::simplify

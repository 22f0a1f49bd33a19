// A part that is cut from a Pack or a ConcatV2 is read from the operand that it came from.

#include "passes/simplify/parts.h"

#include <algorithm>
#include <array>

#include "ops/operand_checks.h"
#include "passes/match/axes.h"
#include "passes/simplify/rule_groups.h"

namespace fuseline::passes::simplify {
namespace {

std::optional<Part> part_gathered(const ir::Node& node) {
  const ir::Type& params = node.operand("params"_in)->type();
  const ir::Type& indices = node.operand("indices"_in)->type();
  const std::optional<int> axis =
      ops::known_axis(node.operand("axis"_in)->type().single_int(), params.rank());
  if (!axis || node.attrs().get<std::int64_t>("batch_dims") != 0 || indices.rank() > 1 ||
      !indices.elements || indices.elements->empty()) {
    return std::nullopt;
  }
  const ir::Dims& ids = *indices.elements;
  const Part part{*axis, ids.front().value(), std::ssize(ids), indices.rank() == 0};
  for (std::int64_t i = 0; i < part.count; ++i) {
    if (!ids[i].is(part.begin + i)) return std::nullopt;
  }
  return part;
}

std::optional<Part> part_sliced(const ir::Node& node) {
  const std::optional<ops::ResolvedSlice> slice = resolved_slice(node);
  const std::optional<int> axis = slice ? slice->only_axis() : std::nullopt;
  if (!axis) return std::nullopt;
  const ops::AxisSlice& run = slice->axes[*axis];
  if (!run.begin.is_known() || !run.count.is_known() || !run.step.is(1)) return std::nullopt;
  return Part{*axis, run.begin.value(), run.count.value(), run.is_dropped};
}

// The axis of a Pack or ConcatV2, if its values are sure to fit together.
std::optional<int> sure_joint(const ir::Node* node) {
  if (node == nullptr || !node->is_any({"Pack"_op, "ConcatV2"_op})) return std::nullopt;
  const bool packs = node->is("Pack"_op);
  const std::span<const ir::Operand> values = node->operands("values"_in);
  const std::optional<int> axis = working_axis(*node);
  if (!axis || values.empty() || !values.front()->type().shape) return std::nullopt;
  const ir::Type& front = values.front()->type();
  for (const ir::Operand& value : values.subspan(1)) {
    const ir::Type& type = value->type();
    if (type.rank() != front.rank()) return std::nullopt;
    for (int k = 0; k < front.rank(); ++k) {
      if ((packs || k != *axis) && !ops::provably_equal(type.dim(k), front.dim(k)))
        return std::nullopt;
    }
  }
  return axis;
}

ir::Value* cut(const Rewriter& rewriter, ir::Operand value, const Part& part) {
  ops::Ints begin(part.axis + 1, 0);
  ops::Ints end(part.axis + 1, 0);
  begin.back() = part.begin;
  end.back() = part.begin + part.count;
  const std::int64_t bit = std::int64_t{1} << part.axis;
  return rewriter.op("StridedSlice"_op,
                     {value, rewriter.int_vector(begin), rewriter.int_vector(end),
                      rewriter.int_vector(ops::Ints(part.axis + 1, 1))},
                     {{"begin_mask", bit - 1},
                      {"end_mask", bit - 1},
                      {"shrink_axis_mask", part.drops_axis ? bit : 0}});
}

bool read_part_from_source(ir::Node& node, Rewriter& rewriter) {
  const ir::Node* joint = node.input()->node();
  const std::optional<int> axis = sure_joint(joint);
  std::optional<Part> part = axis ? part_taken(node) : std::nullopt;
  if (!part || part->axis != *axis || *axis >= ir::Type::kMostElements) return false;
  if (joint->is("Pack"_op)) {
    if (part->drops_axis) return become(node, joint->operand(static_cast<int>(part->begin)));
    const auto first = joint->operands().begin() + part->begin;
    return become(node, rewriter.op("Pack"_op, {first, first + part->count}, joint->attrs()));
  }
  for (const ir::Operand& source : joint->operands()) {
    const std::int64_t size = source->type().dim(*axis).value();
    if (part->begin < size) {
      return part->begin + part->count <= size && become(node, cut(rewriter, source, *part));
    }
    part->begin -= size;
  }
  return false;
}

bool unpack_pack(ir::Node& node, Rewriter& /*rewriter*/) {
  const ir::Node* pack = node.input()->made_by("Pack"_op);
  const std::optional<int> axis = sure_joint(pack);
  if (!axis || pack->operand_count() != node.output_count() || axis != working_axis(node)) {
    return false;
  }
  Rewriter::replace(node, ir::Operands(pack->operands()));
  return true;
}

// As between the steps of an unrolled LSTM whose state is one tensor.
bool split_concat(ir::Node& node, Rewriter& /*rewriter*/) {
  const ir::Node* concat = node.operand("value"_in)->made_by("ConcatV2"_op);
  const std::optional<int> axis = sure_joint(concat);
  if (!axis || node.operand("split_dim"_in)->type().rank() != 0 || axis != working_axis(node)) {
    return false;
  }
  const std::span<const ir::Operand> values = concat->operands("values"_in);
  const auto is_one_part = [&](const ir::Operand& value) {
    return ops::provably_same_shape(value->type(), values[0]->type());
  };
  if (std::ssize(values) != node.output_count() || !std::ranges::all_of(values, is_one_part))
    return false;
  Rewriter::replace(node, {values.begin(), values.end()});
  return true;
}

constexpr std::array kPartsRules{
    Rule{"StridedSlice"_op, read_part_from_source},
    Rule{"Slice"_op, read_part_from_source},
    Rule{"GatherV2"_op, read_part_from_source},
    Rule{"Unpack"_op, unpack_pack},
    Rule{"Split"_op, split_concat},
};

}  // namespace

std::optional<ops::ResolvedSlice> resolved_slice(const ir::Node& node) {
  const auto type = [&](ops::OperandName name) -> const ir::Type& {
    return node.operand(name)->type();
  };
  if (node.is("Slice"_op))
    return ops::resolve_slice(type("input"_in), type("begin"_in), type("size"_in));
  if (!node.is("StridedSlice"_op)) return std::nullopt;
  return ops::resolve_strided_slice(node.attrs(), type("input"_in), type("begin"_in),
                                    type("end"_in), type("strides"_in));
}

std::optional<ops::Ints> axis_order(const ir::Node& transpose) {
  const ir::Type& type = transpose.operand("perm"_in)->type();
  std::optional<ops::Ints> order = type.ints();
  if (!order || type.rank() != 1 || std::ssize(*order) != transpose.input()->type().rank()) {
    return std::nullopt;
  }
  for (std::int64_t axis = 0; axis < std::ssize(*order); ++axis) {
    if (std::count(order->begin(), order->end(), axis) != 1) return std::nullopt;
  }
  return order;
}

std::optional<Part> part_taken(const ir::Node& node) {
  const std::optional<Part> part = node.is("GatherV2"_op) ? part_gathered(node) : part_sliced(node);
  if (!part || part->begin < 0 || part->count < 1) return std::nullopt;
  const ir::Dim size = node.input()->type().dim(part->axis);
  if (!size.is_known() || part->count > size.value() - part->begin) return std::nullopt;
  return part;
}

std::optional<Part> part_split_off(const ir::Value& output) {
  const ir::Node& split = *output.node();
  const std::optional<int> axis = working_axis(split);
  if (!axis) return std::nullopt;
  Part part{*axis, 0, 0, split.is("Unpack"_op)};
  for (int i = 0; i <= output.index(); ++i) {
    const ir::Dim size = part.drops_axis ? 1 : split.output(i)->type().dim(*axis);
    if (!size.is_known()) return std::nullopt;
    part.begin += part.count;
    part.count = size.value();
  }
  return part;
}

bool only_adds_axes(const ir::Node& node) {
  const std::optional<ops::ResolvedSlice> slice = resolved_slice(node);
  return slice && std::ranges::all_of(slice->axes, [](const ops::AxisSlice& axis) {
           return axis.is_whole && !axis.is_dropped;
         });
}

bool takes_entry(const ir::Node& node, int axis, End end) {
  const std::optional<ops::ResolvedSlice> slice = resolved_slice(node);
  if (!slice || slice->only_axis() != axis || !slice->axes[axis].is_dropped) return false;
  const ir::Dim index = slice->axes[axis].begin;
  if (end == End::kFirst) return index.is(0);
  const ir::Dim size = node.input()->type().dim(axis);
  return index.is(-1) || (size.is_known() && index.is(size.value() - 1));
}

std::span<const Rule> part_rules() { return kPartsRules; }

}  // namespace fuseline::passes::simplify

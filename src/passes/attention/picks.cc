#include "passes/attention/picks.h"

#include <algorithm>

#include "graph/pattern.h"
#include "ops/operand_checks.h"
#include "passes/match/axes.h"
#include "passes/match/numbers.h"
#include "passes/simplify/parts.h"

namespace fuseline::passes::attention {
namespace {

constexpr int kMostIndexLevels = 4;

// The positions [batch, count, 1] that elementwise ops with scalars have repeated into `value`.
// It only builds them if given a rewriter.
ir::Value* before_spreading(ir::Value* value, const Rewriter* rewriter,
                            int levels = kMostIndexLevels) {
  const ir::Node* node = value->node();
  const ir::Type& type = value->type();
  if (type.rank() == 0) return value;
  if (node == nullptr || levels == 0) return nullptr;
  if (node->is("BroadcastTo"_op)) {
    const ir::Type column(type.dtype, ir::Dims{type.dim(0), type.dim(1), 1});
    return provably_same_shape(node->input()->type(), column) ? node->input().value : nullptr;
  }
  if (!node->traits().elementwise) return nullptr;
  ir::Operands operands;
  for (const ir::Operand& operand : node->operands()) {
    if (operand->type().rank() != 0 && !provably_same_shape(operand->type(), type)) return nullptr;
    operands.emplace_back(before_spreading(operand.value, rewriter, levels - 1));
    if (!operands.back()) return nullptr;
  }
  return rewriter != nullptr ? rewriter->op(node->op(), operands, node->attrs()) : value;
}

bool replace_with_batched_gather(ir::Node& root, const Rewriter& rewriter, ir::Operand x,
                                 ir::Operand positions) {
  Rewriter::replace(
      root.output(),
      rewriter.op("GatherV2"_op, {x, positions, rewriter.int_scalar(1)}, {{"batch_dims", 1}}));
  return true;
}

}  // namespace

std::optional<Pick> Pick::of(ir::Node& node) {
  Pick pick;
  pick.node_ = &node;
  const ir::Type& source = node.input()->type();
  if (node.is("GatherV2"_op)) {
    const std::int64_t batch_dims = node.attrs().get<std::int64_t>("batch_dims");
    const std::optional<int> axis =
        ops::known_axis(node.operand("axis"_in)->type().single_int(), source.rank());
    const std::int64_t position_axes = node.operand("indices"_in)->type().rank() - batch_dims;
    if (!axis || batch_dims < 0 || batch_dims > std::min(*axis, 1) || position_axes < 0 ||
        position_axes > 1) {
      return std::nullopt;
    }
    pick.axis_ = *axis;
    pick.is_batched_ = batch_dims == 1;
    pick.drops_axis_ = position_axes == 0;
    return pick;
  }
  const std::optional<ops::ResolvedSlice> slice = simplify::resolved_slice(node);
  const std::optional<int> axis = slice ? slice->only_axis() : std::nullopt;
  const auto is_constant = [](const ir::Operand& bounds) { return bounds->constant() != nullptr; };
  if (!axis || slice->axes[*axis].entry < 0 ||
      !std::all_of(node.operands().begin() + 1, node.operands().end(), is_constant) ||
      !node.operand("begin"_in)->type().ints()) {
    return std::nullopt;
  }
  pick.axis_ = *axis;
  pick.entry_ = slice->axes[*axis].entry;
  pick.drops_axis_ = slice->axes[*axis].is_dropped;
  return pick;
}

ir::Value* Pick::from(ir::Operand x, int axis, const Rewriter& rewriter) const {
  return node_->is("GatherV2"_op) ? gather(x, axis, is_batched_ ? 1 : 0, rewriter)
                                  : slice(x, axis, rewriter);
}

ir::Value* Pick::from_shared(ir::Operand x, int axis, const Rewriter& rewriter) const {
  return gather(x, axis, 0, rewriter);
}

ir::Value* Pick::finish(ir::Value* picked, const Rewriter& rewriter) const {
  if (!drops_axis_) return picked;
  return rewriter.op("Squeeze"_op, {picked}, {{"squeeze_dims", ops::Ints{axis_}}});
}

ir::Value* Pick::gather(ir::Operand x, int axis, int batch_dims, const Rewriter& rewriter) const {
  ir::Operand positions = node_->operand("indices"_in);
  if (drops_axis_) {
    positions =
        rewriter.op("ExpandDims"_op, {positions, rewriter.int_scalar(positions->type().rank())});
  }
  return rewriter.op("GatherV2"_op, {x, positions, rewriter.int_scalar(axis)},
                     {{"batch_dims", batch_dims}});
}

ir::Value* Pick::slice(ir::Operand x, int axis, const Rewriter& rewriter) const {
  const auto bounds = [&](ops::OperandName name, std::int64_t for_whole_axes) {
    const ir::Type& own = node_->operand(name)->type();
    ops::Ints moved(axis, for_whole_axes);
    moved.push_back(own.ints()->at(entry_));
    return rewriter.int_vector(moved, own.dtype);
  };
  const auto moved_bit = [&](std::string_view name) {
    return (node_->attrs().get<std::int64_t>(name) >> entry_ & 1) << axis;
  };
  const std::int64_t whole_axes = (std::int64_t{1} << axis) - 1;
  ir::Value* part = rewriter.op(
      "StridedSlice"_op, {x, bounds("begin"_in, 0), bounds("end"_in, 0), bounds("strides"_in, 1)},
      {{"begin_mask", whole_axes | moved_bit("begin_mask")},
       {"end_mask", whole_axes | moved_bit("end_mask")},
       {"shrink_axis_mask", moved_bit("shrink_axis_mask")}});
  return drops_axis_ ? rewriter.op("ExpandDims"_op, {part, rewriter.int_scalar(axis)}) : part;
}

bool respell_numbered_rows(ir::Node& root, Rewriter& rewriter) {
  using namespace ir::patterns;
  static const ir::Pattern numbered =
      op("GatherNd"_op,
         {any("x"),
          op("Pack"_op, {op("Range"_op, {0, any(), 1}).as("rows"), any("positions")}).as("pairs")});
  const ir::Match found = ir::match(root.output(), numbered);
  if (!found || found["x"]->type().rank() < 2 || found["positions"]->type().rank() != 1 ||
      working_axis(*found.node("pairs")) != 1 ||
      root.attrs().get<std::string>("bad_indices_policy") == "IGNORE" ||
      !provably_equal(found["rows"]->type().dim(0), found["x"]->type().dim(0))) {
    return false;
  }
  return replace_with_batched_gather(root, rewriter, found["x"], found["positions"]);
}

bool respell_take_along_axis(ir::Node& root, Rewriter& rewriter) {
  using namespace ir::patterns;
  static const ir::Pattern taken = [] {
    const auto swapped = [](const ir::Pattern& x) {
      return op("Transpose"_op, {x, ints({0, 2, 1})});
    };
    const ir::Pattern elements =
        op("GatherV2"_op, {op("Reshape"_op, {swapped(any("x")), any("flat_x")}),
                           op("Reshape"_op, {swapped(any("positions")), any("flat_positions")}), 1})
            .with("batch_dims", 1);
    return swapped(op("Reshape"_op, {elements, any("sizes")}));
  }();
  const ir::Match found = ir::match(root.output(), taken);
  if (!found) return false;
  const ir::Type& x = found["x"]->type();
  const ir::Type& positions = found["positions"]->type();
  const ir::Dim count = positions.dim(1);
  if (x.rank() != 3 ||
      !provably_same_shape(positions,
                           ir::Type(positions.dtype, ir::Dims{x.dim(0), count, x.dim(2)})) ||
      !spells(found["flat_x"], {-1, x.dim(1)}) || !spells(found["flat_positions"], {-1, count}) ||
      !spells(found["sizes"], {x.dim(0), x.dim(2), count}) ||
      before_spreading(found["positions"].value, nullptr) == nullptr) {
    return false;
  }
  ir::Value* column = before_spreading(found["positions"].value, &rewriter);
  return replace_with_batched_gather(
      root, rewriter, found["x"],
      rewriter.op("Squeeze"_op, {column}, {{"squeeze_dims", ops::Ints{2}}}));
}

}  // namespace fuseline::passes::attention

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "graph/axes.h"
#include "graph/builder.h"
#include "passes/dense/dense_passes.h"
#include "passes/loops/scan_loop.h"
#include "passes/rewriter.h"
#include "passes/simplify/reshapes.h"

namespace fuseline::passes {
namespace {

// Which elements of a tensor can reach a result. Each flag of the mask stands for `run` elements
// in a row. Only the first axis may be broadcast on the way, so a tensor that turns out to have a
// run for each flag lines up with the mask.
struct Liveness {
  ir::Value* mask;
  bool skipped_flag;  // The flag of the runs that nothing reads.
  std::int64_t run;
  // In front of a loop, the axis that its steps may broadcast is the second, so the first must not
  // be.
  bool is_over_steps = false;

  friend bool operator==(const Liveness& a, const Liveness& b) = default;
};

bool agree_on_axes(const ir::Type& a, const ir::Type& b, int first, int last) {
  if (a.rank() != b.rank() || a.rank() < 1) return false;
  for (int axis = first; axis < last; ++axis) {
    if (!provably_equal(a.dim(axis), b.dim(axis))) return false;
  }
  return true;
}

// For an operand whose rows, along the last axis, each make one row of the result.
std::optional<Liveness> row_for_row(Liveness live, const ir::Type& result,
                                    const ir::Type& operand) {
  if (result.rank() < 2 || !result.dim(-1).is(live.run) || !operand.dim(-1).is_known()) return {};
  live.run = operand.dim(-1).value();
  return live;
}

// Each row of the operand, along its last axis, must go into the same row of the result.
std::optional<Liveness> through_op(Liveness live, const ir::AxisMap& map, int operand, int result) {
  const ir::Type& from = map.type(ops::In(operand));
  const ir::Type& to = map.type(ops::Out(result));
  const auto is_kept = [&](int axis) {
    const ir::AxisMap::Mark* mark = map.kept(operand, axis, result, axis);
    return mark != nullptr && (!mark->broadcasts || (axis == 0 && !live.is_over_steps) ||
                               provably_equal(from.dim(axis), to.dim(axis)));
  };
  if (from.rank() != to.rank() || from.rank() < 1) return {};
  for (int axis = 0; axis < from.rank() - 1; ++axis) {
    if (!is_kept(axis)) return {};
  }
  return is_kept(from.rank() - 1) ? live : row_for_row(live, to, from);
}

// Whether every element stays where it was: in a reshape, or when only axes of size 1 are
// transposed.
bool keeps_order(const ir::Node& node) {
  if (!node.is("Transpose"_op)) return simplify::is_reshape(node);
  std::optional<ops::Ints> order = node.operand("perm"_in)->type().ints();
  if (!order) return false;
  std::erase_if(*order, [&](std::int64_t axis) {
    return node.input()->type().dim(static_cast<int>(axis)).is(1);
  });
  return std::ranges::is_sorted(*order) && (order->empty() || order->front() >= 0);
}

// Such ops have few operands. A map for each operand of a wide join would take quadratic time.
bool reads_sizes(ir::Use use) {
  return use.node->operand_count() <= ir::Type::kMostElements &&
         ir::axis_map_of(*use.node)[ops::In(use.index)].use == ir::AxisMap::Use::kShape;
}

std::optional<Liveness> liveness_of_branch(const ir::Node& select, int branch) {
  ir::Value* mask = select.operand("condition"_in).value;
  const ir::Type& flags = mask->type();
  const ir::Type& result = select.output()->type();
  const bool has_flag_for_each_row =
      select.is("Select"_op)
          ? flags.rank() == 1 && result.rank() == 2
          : agree_on_axes(flags, result, 1, result.rank() - 1) && flags.dim(-1).is(1);
  Liveness live{.mask = mask, .skipped_flag = select.is_operand(branch, "e"_in), .run = 1};
  if (!agree_on_axes(flags, result, 1, result.rank())) {
    if (!has_flag_for_each_row || !result.dim(-1).is_known()) return {};
    live.run = result.dim(-1).value();
  }
  return through_op(live, ir::axis_map_of(select), branch, 0);
}

// Goes through the graph from its results backwards, so that a value's readers come before it.
class MaskSpreader {
 public:
  void spread_in(const ir::Region& region) {
    for (ir::Node* node = region.yield().previous(); node != nullptr; node = node->previous()) {
      for (int i = 0; i < node->region_count(); ++i) spread_in(node->region(i));
      for (const ir::Value* output : node->outputs()) note_liveness_of(*output);
      if (!node->is_any({"Dense"_op, "RepeatedDense"_op, "Dice"_op})) continue;
      const std::optional<Liveness> live = liveness_of(node->output());
      if (live && node->output()->type().dim(-1).is(live->run) &&
          live->mask->region()->contains(node) && !node->attrs().get<bool>("has_mask")) {
        layers_.emplace_back(node, *live);
      }
    }
    for (const ir::Value* argument : region.arguments()) note_liveness_of(*argument);
  }

  const std::vector<std::pair<ir::Node*, Liveness>>& layers() const { return layers_; }

 private:
  std::optional<Liveness> liveness_of(const ir::Value* value) const {
    const auto found = liveness_.find(value);
    return found != liveness_.end() ? std::optional(found->second) : std::nullopt;
  }

  // All that read its elements must ask for the same.
  void note_liveness_of(const ir::Value& value) {
    if (value.type().dtype != DType::kFloat32) return;
    std::optional<Liveness> shared;
    for (const ir::Use use : value.uses()) {
      if (reads_sizes(use)) continue;
      const std::optional<Liveness> live = liveness_of(use);
      if (!live || (shared && live != shared)) return;
      shared = live;
    }
    if (shared) liveness_.emplace(&value, *shared);
  }

  std::optional<Liveness> liveness_of(ir::Use use) const {
    const ir::Node& node = *use.node;
    if (node.is("Scan"_op)) return liveness_of_sequence(use);
    if (node.is_any({"Select"_op, "SelectV2"_op})) return liveness_of_branch(node, use.index);
    std::optional<Liveness> shared;
    for (const ir::Value* output : node.outputs()) {
      if (output->uses().empty()) continue;
      const std::optional<Liveness> live = liveness_through(use, *output);
      if (!live || (shared && live != shared)) return {};
      shared = live;
    }
    return shared;
  }

  std::optional<Liveness> liveness_through(ir::Use use, const ir::Value& output) const {
    const ir::Node& node = *use.node;
    const std::optional<Liveness> live = liveness_of(&output);
    if (!live || keeps_order(node)) return live;
    if (node.purity() != ops::Purity::kPure) return {};
    return through_op(*live, ir::axis_map_of(node), use.index, output.index());
  }

  // What each step needs of its slice by a slice of a mask, the loop needs by the whole mask.
  std::optional<Liveness> liveness_of_sequence(ir::Use use) const {
    const ScanLoop loop(*use.node);
    const ScanLoop::Sequence* sequence = loop.sequence_at(use.index);
    if (sequence == nullptr) return {};
    std::optional<Liveness> live = liveness_of(sequence->slice);
    const ScanLoop::Sequence* masks = live ? loop.sequence_of(live->mask) : nullptr;
    if (masks == nullptr || live->is_over_steps ||
        !provably_equal(masks->whole->type().dim(0), sequence->whole->type().dim(0))) {
      return {};
    }
    live->mask = masks->whole.value;
    live->is_over_steps = true;
    return live;
  }

  std::unordered_map<const ir::Value*, Liveness> liveness_;
  std::vector<std::pair<ir::Node*, Liveness>> layers_;
};

}  // namespace

bool skip_masked_rows(ir::Graph& graph) {
  MaskSpreader spreader;
  spreader.spread_in(graph.root());
  for (const auto& [layer, live] : spreader.layers()) {
    ir::Operands operands = layer->operands();
    operands.emplace_back(live.mask);
    const ir::Attrs attrs =
        layer->attrs().with("has_mask", true).with("skipped_flag", live.skipped_flag);
    Rewriter::rebuild(*layer, operands, attrs);
  }
  return !spreader.layers().empty();
}

}  // namespace fuseline::passes

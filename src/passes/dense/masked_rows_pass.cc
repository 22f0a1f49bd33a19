#include <algorithm>
#include <optional>
#include <unordered_map>

#include "graph/axes.h"
#include "graph/builder.h"
#include "passes/dense/dense_passes.h"
#include "passes/loops/scan_loop.h"
#include "passes/simplify/reshapes.h"

namespace fuseline::passes {
namespace {

// Which elements of a tensor can reach a result. Each flag of the mask stands for `run` elements
// in a row. Only the first axis may be broadcast on the way, so a tensor that turns out to have a
// run for each flag lines up with the mask.
struct Need {
  ir::Value* mask;
  bool spares;  // The flag of the runs that nothing reads.
  std::int64_t run;
  // In front of a loop, the axis that its steps may broadcast is the second, so the first must not
  // be.
  bool is_over_steps = false;

  friend bool operator==(const Need& a, const Need& b) = default;
};

bool agree_on_axes(const ir::Type& a, const ir::Type& b, int first, int last) {
  if (a.rank() != b.rank() || a.rank() < 1) return false;
  for (int axis = first; axis < last; ++axis) {
    if (!provably_equal(a.dim(axis), b.dim(axis))) return false;
  }
  return true;
}

// For an operand whose rows, along the last axis, each make one row of the result.
std::optional<Need> row_for_row(Need need, const ir::Type& result, const ir::Type& operand) {
  if (result.rank() < 2 || !result.dim(-1).is(need.run) || !operand.dim(-1).is_known()) return {};
  need.run = operand.dim(-1).value();
  return need;
}

// Each row of the operand, along its last axis, must go into the same row of the result.
std::optional<Need> through_op(Need need, const ir::AxisMap& map, int operand, int result) {
  const ir::Type& from = map.type(ops::In(operand));
  const ir::Type& to = map.type(ops::Out(result));
  const auto is_kept = [&](int axis) {
    const ir::AxisMap::Mark* mark = map.kept(operand, axis, result, axis);
    return mark != nullptr && (!mark->broadcasts || (axis == 0 && !need.is_over_steps) ||
                               provably_equal(from.dim(axis), to.dim(axis)));
  };
  if (from.rank() != to.rank() || from.rank() < 1) return {};
  for (int axis = 0; axis < from.rank() - 1; ++axis) {
    if (!is_kept(axis)) return {};
  }
  return is_kept(from.rank() - 1) ? need : row_for_row(need, to, from);
}

std::optional<Need> need_of_branch(const ir::Node& select, int branch) {
  ir::Value* mask = select.operand(0).value;
  const ir::Type& flags = mask->type();
  const ir::Type& result = select.output()->type();
  const bool has_flag_for_each_row =
      select.is("Select")
          ? flags.rank() == 1 && result.rank() == 2
          : agree_on_axes(flags, result, 1, result.rank() - 1) && flags.dim(-1).is(1);
  Need need{.mask = mask, .spares = branch == 2, .run = 1};
  if (!agree_on_axes(flags, result, 1, result.rank())) {
    if (!has_flag_for_each_row || !result.dim(-1).is_known()) return {};
    need.run = result.dim(-1).value();
  }
  return through_op(need, ir::axis_map_of(select), branch, 0);
}

// Goes through the graph from its results backwards, so that a value's readers come before it.
class MaskSpreader {
 public:
  void spread_in(const ir::Region& region) {
    for (ir::Node* node = region.yield().previous(); node != nullptr; node = node->previous()) {
      for (int i = 0; i < node->region_count(); ++i) spread_in(node->region(i));
      for (const ir::Value* output : node->outputs()) note_need_of(*output);
      if (!node->is("Dense") && !node->is("RepeatedDense")) continue;
      const std::optional<Need> need = need_of(node->output());
      if (need && node->output()->type().dim(-1).is(need->run) &&
          need->mask->region()->contains(node) && !node->attrs().get<bool>("has_mask")) {
        layers_.emplace_back(node, *need);
      }
    }
    for (const ir::Value* argument : region.arguments()) note_need_of(*argument);
  }

  const std::vector<std::pair<ir::Node*, Need>>& layers() const { return layers_; }

 private:
  std::optional<Need> need_of(const ir::Value* value) const {
    const auto found = needs_.find(value);
    return found != needs_.end() ? std::optional(found->second) : std::nullopt;
  }

  // All its readers must ask for the same.
  void note_need_of(const ir::Value& value) {
    if (value.type().dtype != DType::kFloat32 || value.uses().empty()) return;
    const std::optional<Need> first = need_of(value.uses().front());
    const auto agrees = [&](ir::Use use) { return need_of(use) == first; };
    if (first && std::all_of(value.uses().begin() + 1, value.uses().end(), agrees)) {
      needs_.emplace(&value, *first);
    }
  }

  std::optional<Need> need_of(ir::Use use) const {
    const ir::Node& node = *use.node;
    if (node.is("Scan")) return need_of_sequence(use);
    if (node.is("Select") || node.is("SelectV2")) return need_of_branch(node, use.index);
    std::optional<Need> shared;
    for (const ir::Value* output : node.outputs()) {
      if (output->uses().empty()) continue;
      const std::optional<Need> need = need_through(use, *output);
      if (!need || (shared && need != shared)) return {};
      shared = need;
    }
    return shared;
  }

  std::optional<Need> need_through(ir::Use use, const ir::Value& output) const {
    const ir::Node& node = *use.node;
    const std::optional<Need> need = need_of(&output);
    if (!need || simplify::is_reshape(node)) return need;
    if (node.purity() != ops::Purity::kPure) return {};
    return through_op(*need, ir::axis_map_of(node), use.index, output.index());
  }

  // What each step needs of its slice by a slice of a mask, the loop needs by the whole mask.
  std::optional<Need> need_of_sequence(ir::Use use) const {
    const ScanLoop loop(*use.node);
    const std::int64_t position =
        use.index - use.node->operand_count() + std::ssize(loop.sequences);
    if (position < 0) return {};
    const ScanLoop::Sequence& sequence = loop.sequences[position];
    std::optional<Need> need = need_of(sequence.slice);
    const ScanLoop::Sequence* masks = need ? loop.sequence_of(need->mask) : nullptr;
    if (masks == nullptr || need->is_over_steps ||
        !provably_equal(masks->whole->type().dim(0), sequence.whole->type().dim(0))) {
      return {};
    }
    need->mask = masks->whole.value;
    need->is_over_steps = true;
    return need;
  }

  std::unordered_map<const ir::Value*, Need> needs_;
  std::vector<std::pair<ir::Node*, Need>> layers_;
};

}  // namespace

bool skip_masked_rows(ir::Graph& graph) {
  MaskSpreader spreader;
  spreader.spread_in(graph.root());
  for (const auto& [layer, need] : spreader.layers()) {
    ir::Operands operands = layer->operands();
    operands.emplace_back(need.mask);
    const ir::Attrs attrs = layer->attrs().with("has_mask", true).with("mask_spares", need.spares);
    layer->output()->replace_uses_with(ir::Builder(*layer).op(layer->op_name(), operands, attrs));
    layer->erase();
  }
  return !spreader.layers().empty();
}

}  // namespace fuseline::passes

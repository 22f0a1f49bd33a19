#include "passes/ragged/made_splits.h"

#include <algorithm>

#include "graph/axes.h"
#include "passes/match/indices.h"

namespace fuseline::passes::ragged {
namespace {

using ir::AxisMap;
using ops::In;
using ops::Out;

// A chain of ragged ops is short, unless a graph was made to exhaust the stack.
constexpr int kMostMakers = 16;

std::optional<MadeSplits> trace_splits(ir::Operand splits, int depth);

const AxisMap::Reference* splits_reference(const AxisMap::Description& tensor) {
  const auto found =
      std::ranges::find(tensor.references, AxisMap::Form::kSplits, &AxisMap::Reference::form);
  return found == tensor.references.end() ? nullptr : &*found;
}

bool lies_along(const AxisMap::Description& tensor, AxisMap::Label label) {
  return std::ranges::any_of(tensor.marks, [label](const AxisMap::Mark& mark) {
    return mark.label == label && mark.axis == 0 && mark.is_whole_axis() && !mark.broadcasts;
  });
}

ir::Operand vector_along(const ir::Node& node, const AxisMap& map, AxisMap::Label rows, int depth) {
  for (int i = 0; i < node.operand_count(); ++i) {
    const AxisMap::Reference* given = splits_reference(map[In(i)]);
    if (given != nullptr && given->owner == rows) {
      const std::optional<MadeSplits> earlier = trace_splits(node.operand(i), depth + 1);
      return earlier ? earlier->rows : ir::Operand();
    }
    if (map.type(In(i)).rank() == 1 && lies_along(map[In(i)], rows)) return node.operand(i);
  }
  for (int i = 0; i < node.output_count(); ++i) {
    if (map.type(Out(i)).rank() == 1 && lies_along(map[Out(i)], rows)) return node.output(i);
  }
  return {};
}

// merge_dims() reads the inner splits at the outer ones.
std::optional<MadeSplits> trace_merged(const ir::Node& gather, int depth) {
  if (!as_gather(gather.output())) return std::nullopt;
  const std::optional<MadeSplits> inner = trace_splits(gather.operand("params"_in), depth + 2);
  const std::optional<MadeSplits> outer =
      inner ? trace_splits(gather.operand("indices"_in), depth + 2) : std::nullopt;
  if (!outer || !outer->ends_at(inner->row_count())) return std::nullopt;
  return MadeSplits{outer->rows, inner->entries};
}

std::optional<MadeSplits> trace_splits(ir::Operand splits, int depth) {
  const ir::Node* node = splits->node();
  const DType dtype = splits->type().dtype;
  if (node == nullptr || node->region_count() > 0 || depth > kMostMakers ||
      splits->type().rank() != 1 || !is_index(dtype)) {
    return std::nullopt;
  }
  if (node->is("Cast"_op)) return trace_splits(node->input(), depth + 1);
  if (node->is("GatherV2"_op)) return trace_merged(*node, depth);

  const AxisMap map = ir::axis_map_of(*node);
  const AxisMap::Reference* own = splits_reference(map[Out(splits->index())]);
  if (own == nullptr || map.info(own->target).rows != own->owner) return std::nullopt;
  MadeSplits made{vector_along(*node, map, own->owner, depth)};
  for (int i = 0; i < node->output_count(); ++i) {
    if (lies_along(map[Out(i)], own->target)) made.entries.push_back(map.type(Out(i)).dim(0));
  }
  return made.rows ? std::optional(made) : std::nullopt;
}

}  // namespace

bool MadeSplits::ends_at(ir::Dim count) const {
  return std::ranges::any_of(entries, [count](ir::Dim own) { return provably_equal(own, count); });
}

std::optional<MadeSplits> as_made_splits(ir::Operand splits) { return trace_splits(splits, 0); }

}  // namespace fuseline::passes::ragged

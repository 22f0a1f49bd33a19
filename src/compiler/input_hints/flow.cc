#include "compiler/input_hints/flow.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/tensor_values.h"

namespace fuseline::internal {
namespace {

using Values = std::vector<const ir::Value*>;

// To one value. Sharding by division takes two, and a loop counter would take infinitely many.
constexpr std::size_t kMostPaths = 3;

// Follows the arithmetic that shards ids, offsets them into a shared table, or takes 1 - x.
std::optional<Path> rescaled(const ir::Node& node, int operand, Path path) {
  if (!node.is_any({"AddV2"_op, "Sub"_op, "FloorDiv"_op})) return std::nullopt;
  const Tensor* other = node.operand(1 - operand)->constant();
  if (other == nullptr || other->size() == 0 || !is_numeric(other->dtype())) return std::nullopt;
  if (is_floating(other->dtype())) {
    if (other->size() != 1) return std::nullopt;
    if (node.is("Sub"_op) && operand == 1 && to_doubles(*other)[0] == 1) {
      path.is_complement = !path.is_complement;
    }
    return path;
  }
  if (operand == 1 && !node.is("AddV2"_op)) return std::nullopt;
  const auto [least, most] = std::ranges::minmax(to_ints(*other));
  if (node.is("FloorDiv"_op)) {
    path.divisor *= least;
  } else {
    path.offset += (node.is("Sub"_op) ? -least : most) * path.divisor;
  }
  return path.divisor > 0 ? std::optional(path) : std::nullopt;
}

bool makes_entries(const ir::AxisMap& map) {
  for (ir::AxisMap::Label label = 0; label < map.label_count(); ++label) {
    if (map.info(label).rows != ir::AxisMap::kNoLabel) return true;
  }
  return false;
}

}  // namespace

const ir::AxisMap& Flow::map_of(const ir::Node& node) {
  const auto found = maps_.find(&node);
  return (found != maps_.end() ? found : maps_.emplace(&node, ir::axis_map_of(node)).first)->second;
}

Values Flow::carried_to(const ir::Node& node, int operand) {
  if (node.is("While"_op)) return {node.region(1).argument(operand), node.output(operand)};
  if (node.is("Yield"_op)) {
    const ir::Node* owner = node.parent()->owner();
    return owner != nullptr && owner->is("If"_op) ? Values{owner->output(operand)} : Values{};
  }
  Values outputs;
  for (const int result : map_of(node)[ops::In(operand)].passes_to)
    outputs.push_back(node.output(result));
  return outputs;
}

std::vector<Reading> Flow::readings_of(const ir::Value& source) {
  std::vector<Reading> readings;
  std::unordered_map<const ir::Value*, std::vector<Path>> seen;
  const auto reach = [&](const ir::Value* value, Path path) {
    std::vector<Path>& paths = seen[value];
    if (paths.size() == kMostPaths || std::ranges::count(paths, path) > 0) return;
    paths.push_back(path);
    for (const ir::Use& use : value->uses()) {
      readings.push_back({use.node, use.index, path, map_of(*use.node)[ops::In(use.index)].part});
    }
  };
  reach(&source, {});
  for (std::size_t next = 0; next < readings.size();) {
    const auto [node, operand, path, part] = readings[next++];
    for (const ir::Value* value : carried_to(*node, operand)) reach(value, path);
    if (const auto changed = rescaled(*node, operand, path)) reach(node->output(), *changed);
  }
  return readings;
}

bool Flow::counts_entries(const ir::Value& source) {
  Values pending{&source};
  std::unordered_set<const ir::Value*> seen{&source};
  while (!pending.empty()) {
    const ir::Value* value = pending.back();
    pending.pop_back();
    for (const auto [node, operand] : value->uses()) {
      const ir::AxisMap& map = map_of(*node);
      if (map[ops::In(operand)].part == ir::AxisMap::Part::kValues) return true;
      if (makes_entries(map) || node->is("GatherNd"_op)) continue;
      Values next = carried_to(*node, operand);
      for (const ir::Value* output : node->outputs()) {
        // The index of each element in a Unique stands for it. An unknown rank may leave it no axis
        // map.
        if (map.kept(operand, 0, output->index(), 0) != nullptr || node->is("Unique"_op) ||
            node->traits().elementwise) {
          next.push_back(output);
        }
      }
      for (const ir::Value* output : next) {
        if (seen.insert(output).second) pending.push_back(output);
      }
    }
  }
  return false;
}

}  // namespace fuseline::internal

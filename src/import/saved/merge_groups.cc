#include "import/saved/merge_groups.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_set>

namespace fuseline::importer {
namespace {

using Nodes = std::vector<std::int32_t>;

class DisjointSets {
 public:
  explicit DisjointSets(std::size_t size) : parents_(size) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }
  std::int32_t find(std::int32_t item) {
    while (parents_[item] != item) item = parents_[item] = parents_[parents_[item]];
    return item;
  }
  void unite(std::int32_t a, std::int32_t b) { parents_[find(a)] = find(b); }

 private:
  Nodes parents_;
};

// The sets hold three kinds of items: a node as work in its own frame, a Merge as a result of its
// branches, and a whole loop or conditional as work in the frame around it.
class Grouping {
 public:
  Grouping(std::span<const SavedNode> nodes, const Frames& frames,
           std::span<const std::int32_t> order)
      : nodes_(nodes),
        frames_(frames),
        size_(static_cast<std::int32_t>(nodes.size())),
        sets_(2 * nodes.size() + frames.count()),
        is_free_(nodes.size()),
        follows_write_(nodes.size()),
        levels_(nodes.size()) {
    for (const std::int32_t node : order) measure(node);
    for (const std::int32_t reader : order) {
      for (const TensorRef input : nodes_[reader].inputs) {
        connect(reader, input.node, frames_.of_tensor(input));
      }
      for (const std::int32_t control : nodes_[reader].controls) {
        connect(reader, control, frames_.of_node(control));
      }
    }
  }

  // Each group is numbered by one of its Merges.
  Nodes groups() {
    std::map<std::int32_t, Nodes> connected;
    for (std::int32_t node = 0; node < size_; ++node) {
      if (is_result(node)) connected[sets_.find(size_ + node)].push_back(node);
    }
    Nodes groups(size_, Frames::kNoNode);
    for (const auto& [set, merges] : connected) {
      const bool is_staged = feeds_itself(merges);
      std::map<std::int32_t, std::int32_t> first_by_level;
      for (const std::int32_t merge : merges) {
        groups[merge] = first_by_level.emplace(is_staged ? levels_[merge] : 0, merge).first->second;
      }
    }
    return groups;
  }

 private:
  bool is_result(std::int32_t node) const {
    return nodes_[node].role == Role::kMerge && frames_.first_branch(node) != Frames::kNowhere;
  }

  void measure(std::int32_t index) {
    const SavedNode& node = nodes_[index];
    is_free_[index] = node.role == Role::kConstant;
    if (node.op == "Identity" && !node.inputs.empty()) {
      const std::int32_t source = node.inputs[0].node;
      is_free_[index] = is_free_[source] || nodes_[source].role == Role::kSwitch;
    }
    const bool has_functions = node.role >= Role::kCall && node.role <= Role::kWhile;
    follows_write_[index] = is_write(node.role) || has_functions;
    node.for_each_source([&](std::int32_t source) {
      levels_[index] = std::max(levels_[index], levels_[source]);
      if (follows_write_[source] &&
          frames_.is_within(frames_.of_node(source), frames_.of_node(index))) {
        follows_write_[index] = true;
      }
    });
    if (follows_write_[index] && frames_.of_node(index) != Frames::kTop) is_free_[index] = false;
    levels_[index] += is_result(index) ? 1 : 0;
  }

  Frames::Id common_frame(Frames::Id a, Frames::Id b) const {
    if (a == Frames::kNowhere || b == Frames::kNowhere) return Frames::kNowhere;
    while (a != b) {
      Frames::Id& lower = frames_[a].depth > frames_[b].depth ? a : b;
      lower = frames_[lower].parent;
    }
    return a;
  }

  // The node itself, or the loop or conditional in `frame` that holds it.
  std::int32_t item_in(Frames::Id frame, std::int32_t node) const {
    Frames::Id inner = frames_.of_node(node);
    if (inner == frame) return node;
    while (frames_[inner].parent != frame) inner = frames_[inner].parent;
    return 2 * size_ + (frames_[inner].is_loop ? inner : frames_[inner].first_branch);
  }

  void connect(std::int32_t reader, std::int32_t source, Frames::Id source_frame) {
    const Frames::Id common = common_frame(frames_.of_node(reader), source_frame);
    if (common == Frames::kNowhere) return;
    // A Switch lies outside its branches, so it connects nothing in them.
    const bool is_work = frames_.of_node(source) == source_frame && !is_free_[source];
    if (is_work && is_result(reader) &&
        frames_[source_frame].first_branch == frames_.first_branch(reader)) {
      sets_.unite(size_ + reader, source);
    }
    if (is_work || source_frame != common) {
      sets_.unite(item_in(common, reader), item_in(common, source));
    }
  }

  // A gradient goes back into the branches that it came from, after their Merges. One If cannot do
  // that, so there the work is repeated.
  bool feeds_itself(const Nodes& merges) const {
    std::int32_t lowest = levels_[merges[0]];
    for (const std::int32_t merge : merges) lowest = std::min(lowest, levels_[merge]);
    std::unordered_set<std::int32_t> needed;
    for (Nodes pending = merges; !pending.empty();) {
      const SavedNode& node = nodes_[pending.back()];
      pending.pop_back();
      node.for_each_source([&](std::int32_t source) {
        const bool is_back_edge = nodes_[source].role == Role::kNextIteration;
        if (levels_[source] >= lowest && !is_back_edge && needed.insert(source).second) {
          pending.push_back(source);
        }
      });
    }
    return std::any_of(merges.begin(), merges.end(),
                       [&](std::int32_t merge) { return needed.contains(merge); });
  }

  std::span<const SavedNode> nodes_;
  const Frames& frames_;
  std::int32_t size_;
  DisjointSets sets_;
  // Does no work. A graph optimiser may have made several conditionals share such a node.
  std::vector<bool> is_free_;
  // Waits for what may be a write in its own frame, which must not be repeated in two Ifs.
  std::vector<bool> follows_write_;
  // The most Merges of conditionals on any path to a node.
  Nodes levels_;
};

}  // namespace

Nodes group_merges(std::span<const SavedNode> nodes, const Frames& frames,
                   std::span<const std::int32_t> order) {
  return Grouping(nodes, frames, order).groups();
}

}  // namespace fuseline::importer

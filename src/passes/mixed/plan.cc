#include "passes/mixed/plan.h"

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/interruption.h"
#include "core/tensor_values.h"
#include "passes/mixed/op_kinds.h"
#include "passes/simplify/reshapes.h"

namespace fuseline::passes::mixed {
namespace {

using ir::Node;
using ir::Value;
using Values = std::vector<const Value*>;

constexpr int kLoopBody = 1;
// A mask or a lookup is this near to its constants.
constexpr std::size_t kMostValuesSearched = 48;
// A causal mask over 2,048 positions.
constexpr std::int64_t kLargestMask = std::int64_t{1} << 22U;

// The arguments of a loop's regions have the dtypes of its outputs, which stand for them.
const Value* representative(const Value* value) {
  const Node* owner = value->node() == nullptr ? value->region()->owner() : nullptr;
  return owner != nullptr && owner->is("While"_op) ? owner->output(value->index()) : value;
}

bool can_hold_floats(const Value* value) {
  return is_floating(value->type().dtype) || is_variant(value);
}

// The floats and lists that a value is computed from.
Values sources_of(const Value* value) {
  const Node* node = value->node();
  Values sources;
  const auto add = [&](const ir::Operand& operand) {
    if (can_hold_floats(operand.value)) sources.push_back(representative(operand.value));
  };
  if (node == nullptr) return sources;
  if (node->is("While"_op)) {
    add(node->operand(value->index()));
    add(node->region(kLoopBody).results()[value->index()]);
  } else if (node->is("If"_op)) {
    for (const int branch : {0, 1}) add(node->region(branch).results()[value->index()]);
  } else {
    std::ranges::for_each(node->operands(), add);
  }
  return sources;
}

bool derives_from(const Value* value, absl::FunctionRef<bool(const Value*)> is_origin) {
  Values found{representative(value)};
  for (std::size_t i = 0; i < std::min(found.size(), kMostValuesSearched); ++i) {
    if (is_origin(found[i])) return true;
    for (const Value* source : sources_of(found[i])) {
      if (std::ranges::count(found, source) == 0) found.push_back(source);
    }
  }
  return false;
}

bool is_table(const Value* value) {
  return value->constant() != nullptr && std::ranges::any_of(value->uses(), [](ir::Use use) {
           return use.is("params"_in) || (use.is("data"_in) && use.node->has_operand("indices"_in));
         });
}

// Whether it only hands values on, to or from the regions of a loop or branch.
bool carries(const Node& node) { return node.is_any({"While"_op, "If"_op}); }

bool touches_halves(const Node& node) {
  const auto names_half = [](const ir::Attrs::Entry& entry) {
    const auto* dtype = entry.value.get_if<DType>();
    return dtype != nullptr && is_half(*dtype);
  };
  return std::ranges::any_of(node.outputs(), [](const Value* y) { return is_half(y); }) ||
         std::ranges::any_of(node.operands(), [](ir::Operand x) { return is_half(x.value); }) ||
         std::ranges::any_of(node.attrs().entries(), names_half);
}

class Planner {
 public:
  Planner(const ir::Graph& graph, std::vector<Node*> nodes)
      : graph_(graph), nodes_(std::move(nodes)) {}

  WideningPlan plan() && {
    find_approximate_values();
    keep_interface_of(graph_.root());
    for (const Node* node : nodes_) {
      Interruption::poll_current();
      keep_what_matters_to(*node);
      if (node->is("Softmax"_op)) find_penalties(node->input().value);
    }
    for (const Node* node : nodes_) choose(*node);
    return std::move(plan_);
  }

 private:
  void find_approximate_values() {
    Values pending;
    for (const Node* node : nodes_) {
      for (const Value* output : node->outputs()) {
        if (!can_hold_floats(output)) continue;
        for (const Value* source : sources_of(output)) readers_[source].push_back(output);
        if (is_product(*node)) pending.push_back(output);
      }
    }
    while (!pending.empty()) {
      const Value* value = pending.back();
      pending.pop_back();
      if (!approximate_.insert(value).second) continue;
      const Values& readers = readers_[value];
      pending.insert(pending.end(), readers.begin(), readers.end());
    }
  }

  bool is_exact(const Value* value) const { return !approximate_.contains(representative(value)); }

  // Has a value come out with the digits that the graph gives it, as far as those are defined.
  void keep(const Value* first) {
    for (Values pending{representative(first)}; !pending.empty();) {
      const Value* value = pending.back();
      pending.pop_back();
      const Node* cast = value->made_by("Cast"_op);
      const bool is_rounded = cast != nullptr && is_half(cast->input().value);
      if (!can_hold_floats(value) || !(is_exact(value) || is_rounded || is_variant(value)) ||
          !kept_.insert(value).second) {
        continue;
      }
      for (const Value* source : sources_of(value)) pending.push_back(source);
      // A list has one dtype for all its life.
      if (is_variant(value))
        std::ranges::copy_if(readers_[value], std::back_inserter(pending), is_variant);
    }
  }

  void keep_interface_of(const ir::Region& region) {
    for (const Value* argument : region.arguments()) keep(argument);
    for (const ir::Operand& result : region.results()) keep(result.value);
  }

  void keep_what_matters_to(const Node& node) {
    if (node.is("Const"_op)) {
      if (is_variant(node.output())) keep(node.output());
    } else if (carries(node)) {
      keep((node.is("If"_op) ? node.input() : node.region(0).results()[0]).value);
    } else if (is_smooth(node) && !pools_narrow_table(node)) {
      smooth_.insert(&node);
      if (may_overflow(node)) keep(node.output());
    } else {
      for (int i = 0; i < node.operand_count(); ++i) {
        const Value* operand = node.operand(i).value;
        if (can_hold_floats(operand) && !reads_shape_of(node, i)) keep(operand);
      }
      for (const Value* output : node.outputs()) {
        if (is_variant(output)) keep(output);
      }
      for (int i = 0; i < node.region_count(); ++i) keep_interface_of(node.region(i));
    }
  }

  // ScopeEmbeddingLookupPass fuses such a lookup as it is written.
  bool pools_narrow_table(const Node& node) const {
    if (!node.has_operand("segment_ids"_in)) return false;
    const Value* rows = node.operand("data"_in).value;
    return is_exact(rows) && derives_from(rows, [](const Value* origin) {
             return is_half(origin) && is_table(origin);
           });
  }

  bool is_huge_constant(const Value* value) {
    const Tensor* constant = value->constant();
    if (constant == nullptr || !is_floating(constant->dtype()) || constant->size() > kLargestMask)
      return false;
    const auto [entry, is_new] = is_huge_.try_emplace(value);
    if (is_new && !is_table(value)) {
      entry->second = std::ranges::any_of(to_doubles(*constant),
                                          [](double x) { return std::abs(x) >= kLeastPenalty; });
    }
    return entry->second;
  }

  // As a mask of -1e9 does when it is cast, and two masks of -65504 when they are added.
  bool may_overflow(const Node& node) {
    return node.is_any({"Cast"_op, "AddV2"_op, "Sub"_op}) && is_half(node.output()) &&
           is_exact(node.output()) &&
           derives_from(node.output(), [&](const Value* x) { return is_huge_constant(x); });
  }

  void find_penalties(const Value* softmax_input) {
    const auto may_be_huge = [&](const Value* origin) {
      return origin->node() == nullptr || is_huge_constant(origin);
    };
    const auto reads_elements = [](ir::Use use) { return !reads_shape_of(*use.node, use.index); };
    for (Values pending{softmax_input}; !pending.empty();) {
      const Value* scores = pending.back();
      pending.pop_back();
      const Node* node = scores->node();
      if (node == nullptr || std::ranges::count_if(scores->uses(), reads_elements) != 1) continue;
      if (node->is_any({"Cast"_op, "Transpose"_op}) || simplify::is_reshape(*node))
        pending.push_back(node->input().value);
      if (!node->is_any({"AddV2"_op, "Sub"_op}) || !is_half(scores)) continue;
      for (const int side : {0, 1}) {
        const Value* term = node->operand(side).value;
        if (is_exact(term) && derives_from(term, may_be_huge)) {
          keep(term);
          plan_.penalties.emplace(node, side);
        } else if (side == 0 || node->is("AddV2"_op)) {
          pending.push_back(term);
        }
      }
    }
  }

  bool is_widened(const Value* value) const {
    return plan_.nodes.contains(value->node()) || plan_.carried.contains(representative(value));
  }

  // Rows are widened after they are picked, so that a table is never copied.
  bool picks_from_narrow_table(const Node& node) const {
    const auto is_wide = [&](ir::Operand x) { return is_half(x.value) && is_widened(x.value); };
    if (node.is_any({"Slice"_op, "StridedSlice"_op})) return node.input()->constant() != nullptr;
    return node.is_any({"Gather"_op, "GatherV2"_op, "GatherNd"_op, "DynamicStitch"_op}) &&
           std::ranges::none_of(node.operands(), is_wide);
  }

  void choose(const Node& node) {
    const auto is_kept = [&](const Value* value) { return kept_.contains(representative(value)); };
    if (carries(node)) {
      for (const Value* output : node.outputs()) {
        if ((is_half(output) || is_variant(output)) && !is_kept(output))
          plan_.carried.insert(output);
      }
      return;
    }
    const auto is_kept_list = [&](ir::Operand x) {
      return is_variant(x.value) && is_kept(x.value);
    };
    if (smooth_.contains(&node) && touches_halves(node) &&
        std::ranges::none_of(node.outputs(), is_kept) &&
        std::ranges::none_of(node.operands(), is_kept_list) && !picks_from_narrow_table(node)) {
      plan_.nodes.insert(&node);
    }
  }

  const ir::Graph& graph_;
  const std::vector<Node*> nodes_;
  absl::flat_hash_map<const Value*, Values> readers_;
  absl::flat_hash_map<const Value*, bool> is_huge_;
  absl::flat_hash_set<const Value*> approximate_;
  absl::flat_hash_set<const Value*> kept_;
  absl::flat_hash_set<const Node*> smooth_;
  WideningPlan plan_;
};

}  // namespace

WideningPlan plan_widening(const ir::Graph& graph) {
  std::vector<Node*> nodes = graph.root().all_nodes();
  if (std::ranges::none_of(nodes, [](const Node* node) { return touches_halves(*node); }) ||
      std::ranges::none_of(nodes, [](const Node* node) { return is_product(*node); })) {
    return {};
  }
  return Planner(graph, std::move(nodes)).plan();
}

}  // namespace fuseline::passes::mixed

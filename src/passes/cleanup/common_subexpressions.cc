#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "passes/cleanup/cleanup.h"

namespace fuseline::passes {
namespace {

// Adding strings joins them, in order.
bool may_swap(const ir::Node& node) {
  return node.traits().commutative && node.operand_count() == 2 &&
         node.output()->type().dtype != DType::kString;
}

struct NodeHash {
  std::size_t operator()(const ir::Node* node) const {
    std::size_t operands = 0;
    for (const ir::Operand& operand : node->operands()) {
      operands = (may_swap(*node) ? operands : operands * 31) + absl::HashOf(operand.value);
    }
    return absl::HashOf(node->instance().spec, operands, node->attrs().hash());
  }
};

struct SameComputation {
  bool operator()(const ir::Node* a, const ir::Node* b) const {
    if (a->instance().spec != b->instance().spec || a->attrs() != b->attrs()) return false;
    return a->operands() == b->operands() ||
           (may_swap(*a) && std::equal(a->operands().begin(), a->operands().end(),
                                       b->operands().rbegin(), b->operands().rend()));
  }
};

// A repeated assertion is as redundant as a repeated sum.
bool is_mergeable(const ir::Node& node) {
  if (node.region_count() > 0 || node.is("Const"_op)) return false;
  return node.traits().purity == ops::Purity::kPure || node.is("Assert"_op);
}

class Merger {
 public:
  // What a region defines is in sight inside it, and out of sight afterwards.
  void merge_in(const ir::Region& region) {
    std::vector<ir::Node*> defined;
    for (ir::Node* node : region.nodes()) {
      for (int i = 0; i < node->region_count(); ++i) merge_in(node->region(i));
      if (!is_mergeable(*node)) continue;
      const auto [twin, is_first] = in_sight_.insert(node);
      if (is_first) {
        defined.push_back(node);
      } else {
        merge(*node, **twin);
      }
    }
    if (region.owner() == nullptr) return;
    for (ir::Node* node : defined) in_sight_.erase(node);
  }

  bool changed() const { return changed_; }

 private:
  void merge(ir::Node& copy, ir::Node& original) {
    if (const ir::Notes* notes = copy.notes_if_any()) {
      std::vector<Fusion>& fusions = original.notes().fusions;
      fusions.insert(fusions.end(), notes->fusions.begin(), notes->fusions.end());
    }
    for (ir::Value* output : copy.outputs())
      output->replace_uses_with(original.output(output->index()));
    copy.erase();
    changed_ = true;
  }

  absl::flat_hash_set<ir::Node*, NodeHash, SameComputation> in_sight_;
  bool changed_ = false;
};

}  // namespace

bool merge_common_subexpressions(ir::Graph& graph) {
  Merger merger;
  merger.merge_in(graph.root());
  return merger.changed();
}

}  // namespace fuseline::passes

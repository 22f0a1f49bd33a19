#include "graph/verifier.h"

#include <vector>

#include "graph/evaluator.h"

namespace fuseline::ir {
namespace {

class Verifier {
 public:
  explicit Verifier(const Graph& graph) : in_sight_(graph.node_id_limit(), false) {}

  void verify_region(const Region& region) {
    for (const Value* argument : region.arguments()) verify_uses(*argument, region.yield());
    for (const Node* node = &region.front(); node != nullptr; node = node->next()) {
      if (node->parent() != &region) refuse(*node, "is listed in a region that is not its own");
      verify_operands(*node);
      for (int i = 0; i < node->region_count(); ++i) verify_region(node->region(i));
      for (const Value* output : node->outputs()) {
        if (output->type().dtype == DType::kInvalid) refuse(*node, "has an output with no dtype");
        verify_uses(*output, *node);
      }
      in_sight_[node->id()] = true;
    }
    for (const Node* node = &region.front(); node != nullptr; node = node->next()) {
      in_sight_[node->id()] = false;
    }
  }

  bool uses_match_operands() const { return uses_ == operands_; }

 private:
  [[noreturn]] static void refuse(const Node& node, std::string_view fault) {
    fail(ErrorCode::kInternal, "{} {}", describe(node), fault);
  }

  void verify_operands(const Node& node) {
    for (const Operand& operand : node.operands()) {
      const Node* producer = operand->node();
      if (producer != nullptr ? !in_sight_[producer->id()] : !operand->region()->contains(&node)) {
        refuse(node, fmt::format("reads '{}', which is not defined at that point", operand.name));
      }
      ++operands_;
    }
    if (node.traits().operands.count().value_or(node.operand_count()) != node.operand_count())
      refuse(node, "has the wrong number of operands");
  }

  void verify_uses(const Value& value, const Node& home) {
    for (const Use& use : value.uses()) {
      if (use.node->is_erased() || use.node->operands().at(use.index).value != &value) {
        refuse(home, "has a use that is not an operand");
      }
      ++uses_;
    }
  }

  std::vector<bool> in_sight_;
  std::int64_t uses_ = 0;
  std::int64_t operands_ = 0;
};

}  // namespace

void verify(const Graph& graph) {
  Verifier verifier(graph);
  verifier.verify_region(graph.root());
  if (!verifier.uses_match_operands()) {
    fail(ErrorCode::kInternal, "a value is read by a node that is not in the graph");
  }
}

}  // namespace fuseline::ir

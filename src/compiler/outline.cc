#include "compiler/outline.h"

#include <unordered_map>

#include "core/check.h"

namespace fuseline::internal {
namespace {

std::string constant_text(const ir::Operand& operand) {
  constexpr std::int64_t kMostElements = 6;
  constexpr std::size_t kMostBytes = 120;
  const Tensor& value = *operand->constant();
  if (value.size() <= kMostElements && size_of(value.dtype()) != 0) {
    std::string text = to_string(value);
    if (text.size() <= kMostBytes) return text;
  }
  return fmt::format("{} {}", operand->type(), operand.name);
}

class Outliner {
 public:
  std::vector<OutlineNode> outline(const ir::Region& root, const Signature& signature) && {
    for (std::size_t i = 0; i < signature.inputs.size(); ++i) {
      const ir::Value* input = root.arguments()[i];
      producers_[input] = add({signature.inputs[i].key, "input", to_string(input->type())}, {});
    }
    add_region(root, /*in_loop=*/false);
    for (std::size_t i = 0; i < signature.outputs.size(); ++i) {
      const ir::Operand& result = root.results()[i];
      add({signature.outputs[i].key, "output", to_string(result->type())}, {result});
    }
    return std::move(nodes_);
  }

 private:
  int add(OutlineNode node, const ir::Operands& operands) {
    for (const ir::Operand& operand : operands) {
      if (operand->constant() != nullptr) {
        node.sources.emplace_back(constant_text(operand));
      } else if (const auto found = producers_.find(operand.value); found != producers_.end()) {
        node.sources.emplace_back(found->second);
      }
    }
    nodes_.push_back(std::move(node));
    return static_cast<int>(nodes_.size()) - 1;
  }

  void add_region(const ir::Region& region, bool in_loop) {
    for (const ir::Node* node : region.nodes()) {
      if (!node->is("Const"_op)) add_node(*node, in_loop);
    }
  }

  // A body reads what its loop starts from, and the loop's own node comes last and reads the body's
  // results. So the picture has no cycle.
  void add_body(const ir::Node& node, const ir::Region& body, bool in_loop, ir::Operands& read) {
    // A Scan's step has no operand, and its first two operands have no argument.
    const int skipped = node.operand_count() - static_cast<int>(body.arguments().size());
    for (const ir::Value* argument : body.arguments()) {
      const int position = argument->index() + skipped;
      if (position < 0) continue;
      const auto found = producers_.find(node.operand(position).value);
      if (found != producers_.end()) producers_.emplace(argument, int{found->second});
    }
    add_region(body, in_loop || !node.is("If"_op));
    read.insert(read.end(), body.results().begin(), body.results().end());
  }

  void add_node(const ir::Node& node, bool in_loop) {
    OutlineNode drawn{.name = std::string(node.name()),
                      .op = std::string(node.is("Scan"_op) ? "While" : node.op_name()),
                      .type = node.output_count() > 0 ? to_string(node.output()->type()) : "",
                      .is_in_loop = in_loop};
    if (node.output_count() > 1) drawn.type += fmt::format(" and {} more", node.output_count() - 1);
    ir::Operands read = node.operands();
    if (node.is("ElementwiseChain"_op)) {
      for (const ir::Node* link : node.region(0).nodes()) {
        drawn.chained_ops.emplace_back(link->op_name());
      }
    } else {
      for (int i = 0; i < node.region_count(); ++i) add_body(node, node.region(i), in_loop, read);
    }
    if (const ir::Notes* notes = node.notes_if_any()) {
      for (const Fusion& fusion : notes->fusions) drawn.fused_scopes.push_back(fusion.scope);
    }
    const int position = add(std::move(drawn), read);
    for (const ir::Value* output : node.outputs()) producers_[output] = position;
  }

  std::vector<OutlineNode> nodes_;
  std::unordered_map<const ir::Value*, int> producers_;
};

}  // namespace

std::vector<OutlineNode> outline_of(const SelectedGraph& selected) {
  return Outliner().outline(selected.graph->root(), selected.signature);
}

}  // namespace fuseline::internal

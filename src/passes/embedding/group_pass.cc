#include "passes/embedding/group_pass.h"

#include <algorithm>

#include "ops/embedding/group_options.h"
#include "passes/rewriter.h"

namespace fuseline::passes {
namespace {

using ir::Node;
using ir::Operand;
using ir::Type;
using ops::Join;

// Whether adding the two is sure to broadcast, which the group does only the slow way.
bool broadcasts(const Type& a, const Type& b) {
  if (a.rank() != b.rank()) return true;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.dim(axis).is(1) != b.dim(axis).is(1)) return true;
  }
  return false;
}

// Stacking [rows, width] matrices into [rows, n, width] is concatenating them, and a reshape.
bool stacks_rows(const Node& pack) {
  const ir::Dim width = pack.output()->type().dim(2);
  const auto axis = pack.attrs().get<std::int64_t>("axis");
  return pack.output()->type().rank() == 3 && (axis == 1 || axis == -2) && width.is_known() &&
         width.value() > 0 &&
         std::all_of(pack.operands().begin(), pack.operands().end(), [&](const Operand& part) {
           return part->type().rank() == 2 && part->type().dim(1) == width;
         });
}

std::optional<Join> join_of(const Node& node) {
  if (node.output_count() != 1) return std::nullopt;
  const Type& type = node.output()->type();
  if (!is_floating(type.dtype) || type.rank() < 1) return std::nullopt;
  if (node.is("Pack"_op) && stacks_rows(node)) return Join::kConcat;
  if (node.is("AddN"_op)) return Join::kAddN;
  if (node.is("AddV2"_op) && !broadcasts(node.operand(0)->type(), node.operand(1)->type()))
    return Join::kAdd;
  if (node.is("ConcatV2"_op)) {
    const auto axis = node.operand("axis"_in)->type().single_int();
    if (axis == -1 || axis == type.rank() - 1) return Join::kConcat;
  }
  return std::nullopt;
}

std::span<const Operand> parts_of(const Node& join) {
  return join.is("ConcatV2"_op) ? join.operands("values"_in) : join.operands();
}

// The node that makes `part`, if nothing but `reader` needs it.
Node* private_maker(Operand part, const Node& reader) {
  Node* maker = part->node();
  return maker != nullptr && part->uses().size() == 1 && maker->parent() == reader.parent()
             ? maker
             : nullptr;
}

bool is_groupable_bag(const Node& node) {
  return node.is("EmbeddingBag"_op) &&
         node.operand(ops::BagOptions::from(node.attrs()).first_shard())->type().rank() == 2;
}

class Grouper {
 public:
  explicit Grouper(ir::Graph& graph)
      : nodes_(graph.root().all_nodes()), bags_under_(graph.node_id_limit()) {
    for (const Node* node : nodes_) {
      if (is_groupable_bag(*node)) bags_under_[node->id()] = 1;
      const std::optional<Join> kind = join_of(*node);
      if (!kind) continue;
      for (const Operand& part : parts_of(*node)) {
        if (const Node* maker = absorbable_maker(part, *node, *kind))
          bags_under_[node->id()] += bags_under_[maker->id()];
      }
    }
  }

  // Consumers first, so that a tree of joins is met at its root.
  bool run() {
    bool changed = false;
    std::reverse(nodes_.begin(), nodes_.end());
    for (Node* node : nodes_) {
      if (node->is_erased() || bags_under_[node->id()] < 2) continue;
      group(*node);
      changed = true;
    }
    return changed;
  }

 private:
  // A bag, or a join of the same kind that has bags under it.
  Node* absorbable_maker(Operand part, const Node& join, Join kind) const {
    Node* maker = private_maker(part, join);
    if (maker == nullptr || maker->id() >= std::ssize(bags_under_) || bags_under_[maker->id()] == 0)
      return nullptr;
    if (is_groupable_bag(*maker)) return maker;
    return !maker->is("Pack"_op) && join_of(*maker) == kind ? maker : nullptr;
  }

  void group(Node& root) const {
    ops::GroupOptions options{.join = *join_of(root)};
    ir::Operands operands;
    std::vector<Fusion> records;
    // A chain of adds can be thousands long, so this does not recurse.
    std::vector<Operand> pending(parts_of(root).rbegin(), parts_of(root).rend());
    while (!pending.empty()) {
      const Operand part = pending.back();
      pending.pop_back();
      Node* maker = absorbable_maker(part, root, options.join);
      if (maker == nullptr) {
        options.parts.emplace_back();
        operands.push_back(part);
      } else if (is_groupable_bag(*maker)) {
        options.parts.push_back(
            {ops::BagOptions::from(maker->attrs()), std::string(maker->name())});
        operands.insert(operands.end(), maker->operands().begin(), maker->operands().end());
        const std::vector<Fusion>& own = maker->notes().fusions;
        records.insert(records.end(), own.begin(), own.end());
      } else {
        pending.insert(pending.end(), parts_of(*maker).rbegin(), parts_of(*maker).rend());
      }
    }
    const Rewriter rewriter(root);
    Node& joined = rewriter.node("EmbeddingBagGroup"_op, operands, options.to_attrs());
    joined.notes().fusions = std::move(records);
    ir::Value* result = joined.output();
    if (root.is("Pack"_op)) {
      const std::int64_t width = root.output()->type().dim(2).value();
      result = rewriter.op("Reshape"_op,
                           {result, rewriter.int_vector({-1, root.operand_count(), width})});
    }
    Rewriter::replace(root.output(), result);
  }

  std::vector<Node*> nodes_;
  std::vector<int> bags_under_;  // By node id: how many bags a group rooted there would hold.
};

}  // namespace

bool group_embedding_bags(ir::Graph& graph) { return Grouper(graph).run(); }

}  // namespace fuseline::passes

#include "passes/embedding/group_pass.h"

#include <algorithm>

#include "ops/embedding/group_options.h"
#include "passes/embedding/dense_read.h"
#include "passes/match/axes.h"
#include "passes/match/readers.h"
#include "passes/rewriter.h"
#include "passes/simplify/reshapes.h"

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

std::span<const Operand> parts_of(const Node& join) {
  return join.is("ConcatV2"_op) ? join.operands("values"_in) : join.operands();
}

// Stacking [rows, width] matrices into [rows, n, width] is concatenating them, and a reshape. So is
// joining [rows, 1, width] tensors along their middle axis.
bool stacks_rows(const Node& join) {
  const bool is_pack = join.is("Pack"_op);
  if (!is_pack && !join.is("ConcatV2"_op)) return false;
  const ir::Dim width = join.output()->type().dim(2);
  return join.output()->type().rank() == 3 && working_axis(join) == 1 && width.is_known() &&
         width.value() > 0 && std::ranges::all_of(parts_of(join), [&](const Operand& part) {
           const Type& type = part->type();
           return type.dim(-1) == width &&
                  (is_pack ? type.rank() == 2 : type.rank() == 3 && type.dim(1).is(1));
         });
}

std::optional<Join> join_of(const Node& node) {
  if (node.output_count() != 1) return std::nullopt;
  const Type& type = node.output()->type();
  if (!is_floating(type.dtype) || type.rank() < 1) return std::nullopt;
  if (stacks_rows(node)) return Join::kConcat;
  if (node.is("AddN"_op)) return Join::kAddN;
  if (node.is("AddV2"_op) && !broadcasts(node.operand(0)->type(), node.operand(1)->type()))
    return Join::kAdd;
  if (node.is("ConcatV2"_op) && working_axis(node) == type.rank() - 1) return Join::kConcat;
  return std::nullopt;
}

bool is_groupable_bag(const Node& node) {
  return node.is("EmbeddingBag"_op) &&
         node.operand(ops::BagOptions::from(node.attrs()).first_shard())->type().rank() == 2;
}

// A gather of one table row for each row of a join. Reading the table costs the group no more than
// reading the gather's result would, so others may read that too.
std::optional<embedding::DenseRead> as_one_id_lookup(Operand part, const Node& join) {
  const Operand rows = simplify::before_reshapes(part);
  std::optional<embedding::DenseRead> read = embedding::match_dense_read(rows);
  if (!read || read->gather->parent() != join.parent() || size_of(part->type().dtype) < 4)
    return std::nullopt;
  if (rows == part) return read;

  // Keras flattens the rows of ids that have the shape [batch, 1].
  Type flattened = rows->type().layout();
  if (flattened.rank() < 3 || !flattened.dim(-2).is(1)) return std::nullopt;
  flattened.shape->erase(flattened.shape->end() - 2);
  read->options.rows = ops::RowFormat::kPadded;
  return provably_same_shape(flattened, part->type()) ? read : std::nullopt;
}

// A dense layer multiplies a repeated part once, if it can see the concatenation.
bool has_repeated_part(const Node& join) {
  return join.is("ConcatV2"_op) && join.output()->type().rank() > 2 &&
         std::ranges::any_of(parts_of(join), [](const Operand& part) {
           const Node* reshape = part->made_by("Reshape"_op);
           const Node* maker = reshape != nullptr ? reshape->input()->node() : part->node();
           return maker != nullptr && maker->is_any({"Tile"_op, "BroadcastTo"_op});
         });
}

class Grouper {
 public:
  explicit Grouper(ir::Graph& graph)
      : nodes_(graph.root().all_nodes()), bags_under_(graph.node_id_limit()) {
    for (const Node* node : nodes_) {
      if (is_groupable_bag(*node)) bags_under_[node->id()] = 1;
      const std::optional<Join> kind = join_of(*node);
      if (!kind || has_repeated_part(*node)) continue;
      for (const Operand& part : parts_of(*node)) {
        if (const Node* maker = absorbable_maker(part, *node, *kind)) {
          bags_under_[node->id()] += bags_under_[maker->id()];
        } else if (as_one_id_lookup(part, *node)) {
          ++bags_under_[node->id()];
        }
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
    Node* maker = sole_producer(*part.value, join);
    if (maker == nullptr || maker->id() >= std::ssize(bags_under_) || bags_under_[maker->id()] == 0)
      return nullptr;
    if (is_groupable_bag(*maker)) return maker;
    return join_of(*maker) == kind && !stacks_rows(*maker) ? maker : nullptr;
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
      if (const auto read = as_one_id_lookup(part, root)) {
        options.parts.push_back({read->options, std::string(read->gather->name())});
        operands.insert(operands.end(), {read->ids, read->table});
      } else if (maker == nullptr) {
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
    if (stacks_rows(root)) {
      const std::int64_t width = root.output()->type().dim(2).value();
      result = rewriter.op("Reshape"_op,
                           {result, rewriter.int_vector({-1, std::ssize(parts_of(root)), width})});
    }
    Rewriter::replace(root.output(), result);
  }

  std::vector<Node*> nodes_;
  std::vector<int> bags_under_;  // By node id: how many bags a group rooted there would hold.
};

}  // namespace

bool group_embedding_bags(ir::Graph& graph) { return Grouper(graph).run(); }

}  // namespace fuseline::passes

#include "passes/embedding/lookup_pass.h"

#include <algorithm>

#include "graph/edit.h"
#include "passes/direct_calls.h"
#include "passes/embedding/idioms.h"
#include "passes/embedding/lookup.h"
#include "passes/embedding/padded_lookup.h"
#include "passes/embedding/record.h"
#include "passes/narrow_tables/table_uses.h"
#include "passes/rewriter.h"

namespace fuseline::passes {
namespace {

using embedding::Lookup;
using ir::Node;
using ir::Operand;
using ir::Value;

ir::Operands operands_of(const Lookup& lookup) {
  ir::Operands operands{lookup.ids, lookup.rows};
  if (lookup.extent) operands.push_back(lookup.extent);
  if (lookup.weights) operands.push_back(lookup.weights);
  operands.insert(operands.end(), lookup.shards.begin(), lookup.shards.end());
  return operands;
}

Fusion record_of(const Lookup& lookup, const Node& last) {
  embedding::Roles roles;
  for (std::size_t i = 0; i < lookup.shards.size(); ++i) {
    roles.emplace_back(lookup.shards.size() == 1 ? "params" : fmt::format("params_{}", i),
                       lookup.shards[i]);
  }
  const bool has_splits = lookup.options.rows == ops::RowFormat::kSplits ||
                          lookup.options.rows == ops::RowFormat::kTrimmedSplits;
  const bool has_indices = lookup.rows->type().rank() != 1;
  roles.emplace_back("ids", lookup.ids);
  roles.emplace_back(has_splits    ? "row_splits"
                     : has_indices ? "indices"
                                   : "segment_ids",
                     lookup.rows);
  roles.emplace_back(has_indices ? "dense_shape" : "row_count", lookup.extent);
  roles.emplace_back("weights", lookup.weights);
  return embedding::bag_record(kEmbeddingLookupPass, *lookup.core, last, roles);
}

// Whoever reads only the shape of a step of the lookup would keep all the steps before it running.
void redirect_shape_readers(Value* step, Value* result) {
  const std::vector<ir::Use> uses(step->uses().begin(), step->uses().end());
  for (const ir::Use& use : uses) {
    if (embedding::gives_sizes(*use.node)) use.node->set_operand(use.index, result);
  }
}

// The flags of the empty rows are often the first tensor with the result's number of rows. A table
// that is computed might depend on that number, and the result would then depend on itself.
void redirect_row_count_readers(const Lookup& lookup, Value* result) {
  const Node* fill = lookup.empty_row_finder;
  const bool keeps_rows = result->type().rank() == lookup.core->output()->type().rank();
  if (fill == nullptr || fill->is("ListDiff"_op) || fill->parent() != result->region() ||
      !keeps_rows)
    return;
  for (const Operand& shard : lookup.shards) {
    if (!is_fixed_table(*shard.value)) return;
  }
  const auto readers = fill->output(2)->uses();
  for (const ir::Use& use : std::vector(readers.begin(), readers.end())) {
    if (use.node->is("Sizes"_op)) use.node->set_operand(use.index, result);
  }
}

void fuse(Lookup& lookup, Node& last) {
  if (lookup.ids->type().range.min >= 0) lookup.options.prune_ids = false;
  Fusion record = record_of(lookup, last);
  Rewriter rewriter(last);
  rewriter.set_name(record.scope);
  Node& bag = rewriter.node("EmbeddingBag"_op, operands_of(lookup), lookup.options.to_attrs());
  if (!lookup.left_out.empty()) {
    Rewriter::decline(bag, {record.pass_name, record.scope, "fused in part: " + lookup.left_out});
  }
  for (Value* step : lookup.same_shape) redirect_shape_readers(step, bag.output());
  redirect_row_count_readers(lookup, bag.output());
  record.replaced = Rewriter::replace(last.output(), bag.output());
  bag.notes().fusions.push_back(std::move(record));
}

// A dense embedding_lookup over shards, which pools nothing.
bool fuse_sharded_gather(Node& node) {
  const auto read =
      node.is("DynamicStitch"_op) ? embedding::match_sharded_read(node.output()) : std::nullopt;
  if (!read) return false;
  ir::Operands operands{read->ids};
  operands.insert(operands.end(), read->shards.begin(), read->shards.end());
  const ops::BagOptions options{.shards = static_cast<int>(read->shards.size()),
                                .partition = read->partition};
  Rewriter::replace(node.output(),
                    Rewriter(node).op("EmbeddingLookup"_op, operands, options.to_attrs()));
  return true;
}

}  // namespace

bool fuse_embedding_lookups(ir::Graph& graph) {
  record_direct_calls(graph, "EmbeddingBag"_op, kEmbeddingLookupPass);
  // Consumers first, so that a lookup is met at its outermost wrapper. A step that something else
  // reads too is still there afterwards, and is fused in its turn.
  std::vector<Node*> nodes = graph.root().all_nodes();
  std::reverse(nodes.begin(), nodes.end());
  bool changed = false;
  for (Node* candidate : nodes) {
    Node& node = *candidate;
    if (node.is_erased() || node.output_count() != 1 || !node.has_uses()) continue;
    if (std::optional<Lookup> lookup = embedding::match_lookup(node.output())) {
      fuse(*lookup, node);
      changed = true;
    } else if (fuse_sharded_gather(node) || embedding::fuse_padded_lookup(node)) {
      changed = true;
    } else if (std::string reason = embedding::why_not_a_lookup(node); !reason.empty()) {
      Rewriter::decline(
          node, {std::string(kEmbeddingLookupPass), std::string(node.name()), std::move(reason)});
    }
  }
  if (changed) ir::restore_order(graph);
  return changed;
}

}  // namespace fuseline::passes

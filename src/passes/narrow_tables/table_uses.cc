#include "passes/narrow_tables/table_uses.h"

#include <algorithm>

#include "kernels/retrieval.h"
#include "ops/embedding/group_options.h"
#include "passes/embedding/idioms.h"
#include "passes/match/indices.h"
#include "passes/match/matmul.h"
#include "passes/match/readers.h"

namespace fuseline::passes {
namespace {

using ir::Node;

// Whether only the top k of its scores are kept, perhaps after a bias.
bool feeds_only_top_k(const Node& product) {
  const ir::Use* use = sole_use(*product.output());
  if (use != nullptr && use->node->is_any({"BiasAdd"_op, "AddV2"_op}) &&
      use->node->operand(1 - use->index)->type().rank() == 1) {
    use = sole_use(*use->node->output());
  }
  return use != nullptr && use->index == 0 &&
         use->node->is_any({"TopKV2"_op, "TopK"_op, "ApproxTopK"_op});
}

std::vector<TableUse> index_use_of(Node& node, bool is_transposed) {
  ir::Value* index = node.operand(1).value;
  const Node* transpose = index->made_by("Transpose"_op);
  if (transpose != nullptr && sole_use(*index) != nullptr &&
      transpose->operand("perm"_in)->type().ints() == ops::Ints{1, 0}) {
    index = transpose->input().value;
    is_transposed = !is_transposed;
  }
  const ir::Dim width = index->type().dim(is_transposed ? 1 : 0);
  if (index->type().rank() != 2 || !width.is_known() || width.value() > kernels::kWidestNarrowItems)
    return {};
  return {{&node, 1, index, /*is_search=*/true, /*has_items_in_columns=*/!is_transposed}};
}

void add_shard_uses(Node& node, int first, const ops::BagOptions& options,
                    std::vector<TableUse>& uses) {
  for (int index = first; index < first + options.shards && !options.is_narrow(); ++index)
    uses.push_back({&node, index, node.operand(index).value});
}

bool looks_up_first_operand(const Node& node) {
  if (node.is_any({"GatherV2"_op, "Gather"_op})) {
    return node.attrs().get<std::int64_t>("batch_dims") == 0 &&
           (node.is("Gather"_op) || node.operand("axis"_in)->type().single_int() == 0);
  }
  return node.is_any({"SparseSegmentSum"_op, "SparseSegmentMean"_op, "SparseSegmentSqrtN"_op,
                      "SparseSegmentSumWithNumSegments"_op, "SparseSegmentMeanWithNumSegments"_op,
                      "SparseSegmentSqrtNWithNumSegments"_op});
}

// It gives up once it has seen `nodes_left` nodes.
bool follows_from_shapes(const ir::Value& value, int& nodes_left) {
  const Node* node = value.node();
  if (node == nullptr || --nodes_left < 0) return false;
  if (reads_only_shape_of_table(*node)) return true;
  return node->purity() == ops::Purity::kPure && node->region_count() == 0 &&
         std::ranges::all_of(node->operands(), [&](const ir::Operand& operand) {
           return follows_from_shapes(*operand.value, nodes_left);
         });
}

}  // namespace

bool reads_fixed_rows(const TableUse& use) {
  int nodes_left = 100;
  return std::ranges::all_of(use.node->operands(), [&](const ir::Operand& operand) {
    return follows_from_shapes(*operand.value, nodes_left);
  });
}

std::vector<TableUse> table_uses_of(Node& node) {
  std::vector<TableUse> uses;
  if (looks_up_first_operand(node)) {
    if (is_index(node.operand("indices"_in)->type().dtype))
      uses.push_back({&node, 0, node.input().value});
  } else if (node.is_any({"EmbeddingBag"_op, "EmbeddingLookup"_op})) {
    const auto options = ops::BagOptions::from(node.attrs());
    add_shard_uses(node, node.is("EmbeddingBag"_op) ? options.first_shard() : 1, options, uses);
  } else if (node.is("EmbeddingBagGroup"_op)) {
    ops::AttrReader attrs(node.attrs());
    int first = 0;
    for (const ops::GroupPart& part : ops::GroupOptions::read(attrs).parts) {
      if (part.bag) add_shard_uses(node, first + part.bag->first_shard(), *part.bag, uses);
      first += part.operand_count();
    }
  } else if (node.is("TopKProduct"_op)) {
    if (node.operand(1)->type().dtype == DType::kFloat32)
      return index_use_of(node, node.attrs().get<bool>("transposed"));
  } else if (is_matmul(node) && !transposes_a(node) && feeds_only_top_k(node)) {
    return index_use_of(node, transposes_b(node));
  }
  return uses;
}

bool reads_only_shape_of_table(const Node& node) {
  return embedding::gives_sizes(node) || node.is_any({"Rank"_op, "ShapeN"_op});
}

bool is_fixed_table(const ir::Value& value) {
  const Node* widen = value.made_by("Widen"_op);
  if (widen == nullptr) return value.constant() != nullptr;
  return std::ranges::all_of(widen->operands(),
                             [](const ir::Operand& part) { return part->constant() != nullptr; });
}

ir::Value* add_widen(ir::Graph& graph, const ops::NarrowTable& table) {
  ir::Operands constants{graph.constant(table.codes)};
  if (table.scales.defined()) constants.emplace_back(graph.constant(table.scales));
  Node* position = &graph.root().front();
  while (position->is("Const"_op)) position = position->next();
  return graph.insert(*position, "Widen"_op, constants).output();
}

}  // namespace fuseline::passes

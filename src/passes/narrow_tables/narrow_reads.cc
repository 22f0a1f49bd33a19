#include "passes/narrow_tables/narrow_reads.h"

#include <algorithm>

#include "graph/edit.h"
#include "graph/evaluator.h"
#include "ops/embedding/group_options.h"
#include "ops/operand_checks.h"
#include "passes/match/indices.h"
#include "passes/narrow_tables/table_uses.h"
#include "passes/rewriter.h"

namespace fuseline::passes {
namespace {

using ir::Node;
using ir::Operand;

// Puts the codes and then the scales of the shards from `first` on in their place, if they are all
// narrow in one way.
bool take_narrow_shards(ir::Operands& operands, int first, ops::BagOptions& options) {
  const Node* leader = operands[first]->made_by("Widen"_op);
  if (leader == nullptr || options.is_narrow()) return false;
  const auto form_of = [](const Node& widen) { return widen.operands().back()->type().dtype; };
  const std::span shards = std::span(operands).subspan(first, options.shards);
  for (const Operand& shard : shards) {
    const Node* widen = shard->made_by("Widen"_op);
    if (widen == nullptr || form_of(*widen) != form_of(*leader)) return false;
  }
  ir::Operands scales;
  for (Operand& shard : shards) {
    const Node& widen = *shard->node();
    if (widen.operand_count() > 1) scales.push_back(widen.operand(1));
    shard.value = widen.input().value;
  }
  operands.insert(operands.begin() + first + options.shards, scales.begin(), scales.end());
  options.storage = scales.empty() ? Precision::kFloat16 : Precision::kInt8;
  return true;
}

// For a gather or a segment op. The second then pools all of the rows that were looked up.
bool look_up_narrow_rows(Node& node, const Rewriter& rewriter) {
  const Operand ids = node.operand("indices"_in);
  ir::Operands operands{ids, node.input()};
  ops::BagOptions options;
  if (!take_narrow_shards(operands, 1, options)) return false;
  ir::Value* rows = rewriter.op("EmbeddingLookup"_op, operands, options.to_attrs());
  if (!node.has_operand("segment_ids"_in)) {
    Rewriter::replace(node.output(), rows);
    return true;
  }
  ir::Value* places = rewriter.op(
      "Range"_op, {rewriter.int_scalar(0), rewriter.op("Size"_op, {ids}), rewriter.int_scalar(1)});
  ir::Operands pooled = node.operands();
  pooled[0] = rows;
  pooled[node.position_of("indices"_in)] =
      rewriter.op("Reshape"_op, {places, rewriter.op("Shape"_op, {ids})});
  Rewriter::rebuild(node, pooled, node.attrs());
  return true;
}

bool read_in_bag(Node& node) {
  ir::Operands operands = node.operands();
  auto options = ops::BagOptions::from(node.attrs());
  const int first = node.is("EmbeddingBag"_op) ? options.first_shard() : 1;
  if (!take_narrow_shards(operands, first, options)) return false;
  Rewriter::rebuild(node, operands, options.to_attrs());
  return true;
}

bool read_in_group(Node& node) {
  ir::Operands operands = node.operands();
  ops::AttrReader attrs(node.attrs());
  ops::GroupOptions options = ops::GroupOptions::read(attrs);
  bool changed = false;
  int first = 0;
  for (ops::GroupPart& part : options.parts) {
    if (part.bag)
      changed |= take_narrow_shards(operands, first + part.bag->first_shard(), *part.bag);
    first += part.operand_count();
  }
  if (changed) Rewriter::rebuild(node, operands, options.to_attrs());
  return changed;
}

bool read_in_search(Node& node) {
  const Node* widen = node.operand("candidates"_in)->made_by("Widen"_op);
  if (widen == nullptr || !node.attrs().get<bool>("transposed") || table_uses_of(node).empty() ||
      widen->operands().back()->type().dtype == DType::kFloat32) {
    return false;
  }
  ir::Operands operands = node.operands();
  operands[node.position_of("candidates"_in)].value = widen->input().value;
  const bool has_scales = widen->operand_count() > 1;
  if (has_scales) operands.push_back(widen->operand(1));
  Rewriter::rebuild(node, operands, node.attrs().with("storage", has_scales ? "int8" : "float16"));
  return true;
}

// The codes have the table's shape.
bool read_shape_of_codes(Node& node) {
  bool changed = false;
  for (int index = 0; index < node.operand_count(); ++index) {
    Node* widen = node.operand(index)->made_by("Widen"_op);
    if (widen == nullptr) continue;
    node.set_operand(index, widen->input());
    ir::erase_if_dead(*widen);
    changed = true;
  }
  return changed;
}

bool read_in_place(Node& node, Rewriter& rewriter) {
  if (reads_only_shape_of_table(node)) return read_shape_of_codes(node);
  if (node.is_any({"EmbeddingBag"_op, "EmbeddingLookup"_op})) return read_in_bag(node);
  if (node.is("EmbeddingBagGroup"_op)) return read_in_group(node);
  if (node.is("TopKProduct"_op)) return read_in_search(node);
  const std::vector<TableUse> uses = table_uses_of(node);
  return !uses.empty() && !uses[0].is_search && look_up_narrow_rows(node, rewriter);
}

bool look_up_constant_ids(Node& gather, Rewriter& rewriter) {
  return gather.operand("indices"_in)->constant() != nullptr && read_in_place(gather, rewriter);
}

// cast(codes[ids]) / expand_dims(scales[ids], -1)
bool widen_quantized_embedding(Node& division, Rewriter& rewriter) {
  const Node* cast = division.operand(0)->made_by("Cast"_op);
  const Node* expand = division.operand(1)->made_by("ExpandDims"_op);
  if (cast == nullptr || expand == nullptr) return false;
  const Gathered codes = as_gather(cast->input());
  const Gathered scales = as_gather(expand->input());
  if (!codes || !scales || codes.positions != scales.positions ||
      !is_index(codes.positions->type().dtype)) {
    return false;
  }
  const Tensor* table = codes.source->constant();
  const Tensor* divisors = scales.source->constant();
  const std::optional<std::int64_t> axis = expand->operand("dim"_in)->type().single_int();
  const int ids_rank = codes.positions->type().rank();
  if (table == nullptr || divisors == nullptr || table->dtype() != DType::kInt8 ||
      table->rank() != 2 || table->size() == 0 || divisors->dtype() != DType::kFloat32 ||
      divisors->shape() != Shape{table->dim(0)} ||
      cast->output()->type().dtype != DType::kFloat32 ||
      !(axis == -1 || (ids_rank >= 0 && axis == ids_rank)) ||
      cast->input()->node()->parent() != division.parent()) {
    return false;
  }
  rewriter.set_name(cast->input()->node()->name());
  const Operand widened(add_widen(division.graph(), {*table, *divisors}), codes.source.name);
  Rewriter::replace(division.output(),
                    rewriter.op("GatherV2"_op, {widened, codes.positions, rewriter.int_scalar(0)}));
  return true;
}

}  // namespace

bool has_narrow_tables(const ir::Graph& graph) {
  return std::ranges::any_of(graph.root().all_nodes(),
                             [](const Node* node) { return node->is("Widen"_op); });
}

std::span<const Rule> narrow_table_rules() {
  static constexpr Rule kRules[] = {{"GatherV2"_op, look_up_constant_ids},
                                    {"RealDiv"_op, widen_quantized_embedding}};
  return kRules;
}

bool read_narrow_tables_in_place(ir::Graph& graph) {
  static constexpr Rule kRules[] = {{kEveryOp, read_in_place}};
  return has_narrow_tables(graph) && apply_rules(graph, kRules);
}

void widen_remaining_tables(ir::Graph& graph) {
  for (Node* node : graph.root().all_nodes()) {
    if (node->is_erased() || !node->is("Widen"_op) || !is_fixed_table(*node->output())) continue;
    Context context;
    Rewriter::replace(*node, {graph.constant(ir::evaluate_constant_node(*node, context)[0])});
  }
}

}  // namespace fuseline::passes

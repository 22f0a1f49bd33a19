#include <unordered_map>

#include "ops/embedding/bag_options.h"
#include "ops/parsing/record_parser.h"
#include "passes/columns/rules.h"
#include "passes/columns/sparse_rows.h"
#include "passes/match/indices.h"
#include "passes/rewriter.h"

namespace fuseline::passes::columns {
namespace {

using ops::Ints;

bool is_one_symbol(ir::Dim size) { return size.symbols().size() == 1 && size.value() == 1; }

// For each symbol that is the first size of some value, the earliest such value.
std::unordered_map<std::int64_t, ir::Value*> batch_sources(const ir::Region& root) {
  std::unordered_map<std::int64_t, ir::Value*> sources;
  const auto note = [&](const std::vector<ir::Value*>& values) {
    for (ir::Value* value : values) {
      if (const ir::Dim rows = value->type().dim(0); is_one_symbol(rows))
        sources.emplace(rows.symbols()[0], value);
    }
  };
  note(root.arguments());
  for (const ir::Node* node : root.nodes()) note(node->outputs());
  return sources;
}

// The number of rows, if `node` reshapes a sparse matrix to [rows, -1].
std::optional<ir::Dim> rows_kept_by(const ir::Node& node) {
  if (!node.is("SparseReshape"_op) || !node.operand("input_indices"_in)->type().dim(1).is(2))
    return {};
  const ir::Type& from = node.operand("input_shape"_in)->type();
  const auto& to = node.operand("new_shape"_in)->type().elements;
  if (!from.elements || from.elements->size() != 2 || !to || to->size() != 2 || !(*to)[1].is(-1) ||
      !provably_equal((*to)[0], (*from.elements)[0])) {
    return {};
  }
  const ir::Dim width = (*from.elements)[1];
  const bool is_size =
      from.range.min >= 0 || width.is_symbolic() || (width.is_known() && width.value() >= 0);
  return is_size ? std::optional((*to)[0]) : std::nullopt;
}

}  // namespace

// A linear model reshapes each column so. That changes nothing, but it is refused when there are no
// rows, and one check for all columns keeps that refusal.
bool drop_reshapes_that_keep_rows(ir::Graph& graph) {
  std::vector<ir::Node*> reshapes = graph.root().nodes();
  std::erase_if(reshapes, [](const ir::Node* node) { return !node->is("SparseReshape"_op); });
  if (reshapes.empty()) return false;

  auto sources = batch_sources(graph.root());
  ir::Node* check = nullptr;
  ir::Operands checked;
  bool changed = false;
  for (ir::Node* reshape : reshapes) {
    if (reshape->is_erased()) continue;
    const auto rows = rows_kept_by(*reshape);
    if (!rows || (rows->is_known() && rows->value() <= 0)) continue;
    if (rows->is_symbolic()) {
      const auto source = is_one_symbol(*rows) ? sources.find(rows->symbols()[0]) : sources.end();
      if (source == sources.end()) continue;
      if (source->second != nullptr) checked.emplace_back(std::exchange(source->second, nullptr));
      if (check == nullptr) check = &ir::Builder(*reshape).node("ExpectRows"_op, {});
    }
    // Dead nodes stay for now, since one of them may be a source.
    for (ir::Value* output : reshape->outputs())
      output->replace_uses_with(reshape->operand(output->index()).value);
    changed = true;
  }
  if (check != nullptr) check->set_operands(checked);
  return changed;
}

bool feed_columns_from_parser(ir::Node& node, Rewriter& rewriter) {
  const ops::RecordSchema& schema =
      dynamic_cast<const ops::RecordParser&>(*node.instance().op).schema();
  const auto sparse = std::span(schema.features).first(schema.sparse_count());
  if (sparse.empty() || sparse[0].limits_output != ops::FeatureRequest::kNone ||
      node.output(sparse[0].rows_output)->type().dim(1) != 2) {
    return false;
  }
  Ints buckets;
  std::vector<std::pair<ir::Node*, int>> hashes;  // Each with the output that it reads.
  for (const ops::FeatureRequest& feature : sparse) {
    const auto uses = node.output(feature.values_output)->uses();
    const bool is_only_hashed = feature.dtype == DType::kString && uses.size() == 1 &&
                                uses[0].node->is("HashIds"_op) &&
                                uses[0].node->operand_count() == 1;
    buckets.push_back(is_only_hashed ? setting(*uses[0].node, "buckets") : 0);
    if (is_only_hashed) hashes.emplace_back(uses[0].node, feature.values_output);
  }

  const ir::Node& parser =
      rewriter.node(node.op(), node.operands(), node.attrs().with("column_buckets", buckets));
  for (const auto& [hash, output] : hashes) {
    hash->output()->replace_uses_with(parser.output(output));
    hash->erase();
  }
  Rewriter::replace(node, {parser.outputs().begin(), parser.outputs().end()});
  return true;
}

// A dense input becomes sparse by leaving out its blanks: "" or -1.
bool fuse_present_values(ir::Node& gather, Rewriter& rewriter) {
  const auto masked = as_masked_matrix(gather.operand("indices"_in));
  if (!masked || masked->matrix != gather.operand("params"_in)) return false;
  Rewriter::replace(gather.output(),
                    rewriter.op("PresentValues"_op, {masked->matrix, masked->blank}));
  return true;
}

bool fuse_cross(ir::Node& cross, Rewriter& rewriter) {
  if (!cross.attrs().get<bool>("hashed_output")) return false;
  const int sparse_count = cross.attrs().get<ops::DTypes>("sparse_types").size();
  const int dense_count = cross.attrs().get<ops::DTypes>("dense_types").size();
  std::vector<SparseRows> sparse;
  for (int i = 0; i < sparse_count; ++i) {
    const auto rows = SparseRows::of(cross.operand(i), cross.operand(sparse_count + i),
                                     cross.operand(2 * sparse_count + i));
    if (!rows) return false;
    sparse.push_back(*rows);
  }

  ir::Operands inputs;
  for (int i = 0; i < sparse_count; ++i) {
    const ir::Operand values = cross.operand(sparse_count + i);
    const ir::Operand source = before_exact_casts(values);
    inputs.push_back(source->type().dtype == values->type().dtype ? source : values);
    inputs.push_back(sparse[i].limits(rewriter));
  }
  for (int i = 0; i < dense_count; ++i) inputs.push_back(cross.operand(3 * sparse_count + i));
  Ints is_dense(sparse_count, 0);
  is_dense.resize(sparse_count + dense_count, 1);
  const ir::Node& fused =
      rewriter.node("CrossIds"_op, inputs,
                    {{"input_count", Ints{sparse_count + dense_count}},
                     {"is_dense", is_dense},
                     {"buckets", Ints{cross.attrs().get<std::int64_t>("num_buckets")}},
                     {"key", Ints{cross.attrs().get<std::int64_t>("hash_key")}}});
  Rewriter::replace(cross, {rewriter.op("RowCoordinates"_op, {fused.output(1)}), fused.output(0),
                            rewriter.op("RowExtent"_op, {fused.output(1)})});
  return true;
}

bool move_bag_onto_limits(ir::Node& bag, Rewriter& rewriter) {
  using ops::BagOptions;
  BagOptions options = BagOptions::from(bag.attrs());
  if (!options.has_extent()) return false;
  const ir::Operand ids = before_exact_casts(bag.operand("ids"_in));
  const auto rows =
      SparseRows::of(bag.operand(BagOptions::kRows), ids, bag.operand(BagOptions::kExtent));
  if (!rows) return false;

  ir::Operands operands{ids, rows->limits(rewriter)};
  operands.insert(operands.end(), bag.operands().begin() + options.weights_operand(),
                  bag.operands().end());
  options.rows = ops::RowFormat::kLimits;
  if (ids->type().range.min >= 0) options.prune_ids = false;
  Rewriter::rebuild(bag, operands, options.to_attrs());
  return true;
}

}  // namespace fuseline::passes::columns

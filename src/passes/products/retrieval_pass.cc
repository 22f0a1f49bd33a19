#include "base/scope_names.h"
#include "kernels/shortlist.h"
#include "passes/dense/dense_layer.h"
#include "passes/match/matmul.h"
#include "passes/match/readers.h"
#include "passes/products/product_passes.h"

namespace fuseline::passes {
namespace {

// queries candidates + bias, and what keeps it from fusing, if anything does.
struct Scoring {
  const ir::Node* product = nullptr;
  ir::Operand queries{};
  ir::Operand candidates{};
  ir::Operand bias{};
  bool is_transposed = false;
  std::string obstacle{};
};

Scoring scoring_by_layer(const ir::Node& dense) {
  const DenseLayer layer = DenseLayer::of(dense);
  Scoring scoring{&dense, layer.x, layer.w, layer.bias};
  if (!layer.is_linear() || layer.scale || layer.addend) {
    scoring.obstacle = "the scores are changed by more than a bias before the top k are taken";
  }
  return scoring;
}

// Absent for what is no product, and for products that are no search, such as those of attention.
std::optional<Scoring> scoring_by(const ir::Node& product) {
  if (product.is("Dense"_op)) return scoring_by_layer(product);
  if (!is_matmul(product)) return std::nullopt;
  Scoring scoring{.product = &product,
                  .queries = product.operand(0),
                  .candidates = product.operand(1),
                  .is_transposed = transposes_b(product)};
  const ir::Type& queries = scoring.queries->type();
  const ir::Type& candidates = scoring.candidates->type();
  if (candidates.rank() != 2) return std::nullopt;
  if (queries.dtype != DType::kFloat32 || candidates.dtype != DType::kFloat32 ||
      product.output()->type().dtype != DType::kFloat32) {
    scoring.obstacle = fmt::format("the product is in {}, and only float32 fuses", queries.dtype);
  } else if (transposes_a(product)) {
    scoring.obstacle = "the queries are transposed";
  } else if (!product.is("BatchMatMulV2"_op) && queries.rank() != 2) {
    scoring.obstacle = "the queries are not known to be a matrix";
  }
  return scoring;
}

// The other operand of `step`, if that adds one number for each candidate to `scores`.
ir::Operand bias_added_by(const ir::Node& step, const ir::Value& scores) {
  const bool is_bias_add = step.is("BiasAdd"_op) && step.input().value == &scores &&
                           step.attrs().get<std::string>("data_format") == "NHWC";
  if (!is_bias_add && !step.is("AddV2"_op)) return {};
  const ir::Operand term = step.operand(step.operand(0).value == &scores ? 1 : 0);
  const bool fits =
      term->type().rank() == 1 && provably_equal(term->type().dim(0), scores.type().dim(-1));
  return fits ? term : ir::Operand();
}

// Looks one step further back too, for a bias or to name what stands in the way.
std::optional<Scoring> scoring_of(const ir::Value& scores) {
  const ir::Node* last = scores.node();
  if (last == nullptr) return std::nullopt;
  if (last->is("Dense"_op) || is_matmul(*last)) return scoring_by(*last);
  for (const ir::Operand& operand : last->operands()) {
    std::optional<Scoring> scoring =
        operand->node() != nullptr ? scoring_by(*operand->node()) : std::nullopt;
    if (!scoring) continue;
    const ir::Operand bias = scoring->bias ? ir::Operand() : bias_added_by(*last, *operand.value);
    if (!bias) {
      scoring->obstacle =
          fmt::format("the scores pass through {} before the top k are taken", last->op_name());
    }
    scoring->bias = bias;
    return scoring;
  }
  return std::nullopt;
}

Fusion retrieval_record(const Scoring& scoring, const ir::Node& top) {
  const std::string_view scope = common_scope(scoring.product->name(), top.name());
  Fusion record{.pass_name = std::string(kRetrievalPass),
                .op = "TopKProduct",
                .scope = std::string(scope.empty() ? top.name() : scope)};
  const auto add = [](std::vector<FusionPort>& ports, const char* role, ir::Operand operand) {
    if (!operand.name.empty()) ports.push_back({role, std::string(operand.name)});
  };
  add(record.inputs, "queries", scoring.queries);
  add(record.inputs, "candidates", scoring.candidates);
  add(record.inputs, "bias", scoring.bias);
  if (top.has_operand("k"_in)) add(record.inputs, "k", top.operand("k"_in));
  add(record.outputs, "scores", top.output(0));
  add(record.outputs, "indices", top.output(1));
  return record;
}

bool fuse_top_k(ir::Node& top, Rewriter& rewriter) {
  const ir::Value& scores = *top.input().value;
  std::optional<Scoring> scoring = scoring_of(scores);
  if (!scoring) return false;
  const ir::Dim items = scores.type().dim(-1);
  if (items.is_known() && items.value() > kernels::kMostRanked) return false;
  const DType index_type = top.attrs().get<DType>("index_type");
  if (!is_integer(index_type)) return false;
  if (scoring->obstacle.empty() && (sole_producer(scores, top) == nullptr ||
                                    sole_producer(*scoring->product->output(), top) == nullptr)) {
    scoring->obstacle = "all the scores are needed elsewhere";
  }
  Fusion record = retrieval_record(*scoring, top);
  if (!scoring->obstacle.empty()) {
    return Rewriter::decline(top, {record.pass_name, record.scope, scoring->obstacle});
  }

  const ir::Operand k =
      top.has_operand("k"_in)
          ? top.operand("k"_in)
          : rewriter.int_scalar(top.attrs().get<std::int64_t>("k"), DType::kInt64);
  ir::Operands operands{scoring->queries, scoring->candidates, k};
  if (scoring->bias) operands.push_back(scoring->bias);
  ir::Node& fused =
      rewriter.node("TopKProduct"_op, operands,
                    {{"transposed", scoring->is_transposed}, {"index_type", index_type}});
  record.replaced = Rewriter::replace(top, {fused.output(0), fused.output(1)});
  fused.notes().fusions.push_back(std::move(record));
  return true;
}

}  // namespace

bool fuse_retrieval(ir::Graph& graph) {
  static constexpr Rule kRules[] = {
      {"TopKV2"_op, fuse_top_k}, {"TopK"_op, fuse_top_k}, {"ApproxTopK"_op, fuse_top_k}};
  return apply_rules(graph, kRules);
}

}  // namespace fuseline::passes

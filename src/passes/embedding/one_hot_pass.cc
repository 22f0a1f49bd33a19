#include "passes/embedding/one_hot_pass.h"

#include <algorithm>

#include "graph/pattern.h"
#include "ops/embedding/table.h"
#include "ops/operand_checks.h"
#include "passes/columns/operands.h"
#include "passes/embedding/record.h"
#include "passes/match/axes.h"
#include "passes/match/indices.h"
#include "passes/match/matmul.h"
#include "passes/match/numbers.h"
#include "passes/rewriter.h"
#include "passes/simplify/reshapes.h"

namespace fuseline::passes {
namespace {

using ir::Node;
using ir::Operand;
using ops::RowFormat;

// A matrix of counts, as the bags that they are counted from. None counts an id past its depth.
struct HotVectors {
  const Node* maker;
  Operand ids;
  ops::BagOptions options;
  Operand rows{};
  Operand weights{};
};

// The ids of tf.one_hot(ids, depth).
Operand as_one_hot(Operand value) {
  using namespace ir::patterns;
  static const ir::Pattern one_hot = op("OneHot"_op, {any("ids"), constant(), 1, 0});
  const ir::Match found = match(value, one_hot);
  const int rank = value->type().rank();
  const bool is_innermost =
      found && ops::known_axis(value->node()->attrs().get<std::int64_t>("axis"), rank) == rank - 1;
  return is_innermost ? found["ids"] : Operand();
}

// Row splits that are 0 and then something. The bag would accept any first split.
bool starts_at_zero(Operand splits) {
  const Node* concat = splits->made_by("ConcatV2"_op);
  return concat != nullptr && as_number(concat->operand(0)) == 0;
}

// Both ops refuse a negative id, as the bag then does.
std::optional<HotVectors> match_bincount(const Node& node) {
  if (!node.operand("weights"_in)->type().element_count().is(0) ||
      node.operand("size"_in)->type().rank() != 0) {
    return std::nullopt;
  }
  const bool is_ragged = node.is("RaggedBincount"_op);
  const HotVectors hot{.maker = &node,
                       .ids = node.operand(is_ragged ? "values"_in : "input"_in),
                       .options = {.rows = is_ragged ? RowFormat::kSplits : RowFormat::kPadded,
                                   .prune_repeats = node.attrs().get<bool>("binary_output")},
                       .rows = is_ragged ? node.operand("splits"_in) : Operand()};
  const int rank = hot.ids->type().rank();
  const bool fits = is_ragged ? rank == 1 && starts_at_zero(hot.rows) : rank == 2;
  return fits ? std::optional(hot) : std::nullopt;
}

HotVectors match_indicator(const Node& node) {
  const bool is_weighted = columns::setting(node, "weighted") != 0;
  return {.maker = &node,
          .ids = node.operand(0),
          .options = {.rows = RowFormat::kLimits, .weighted = is_weighted, .prune_ids = true},
          .rows = node.operand(1),
          .weights = is_weighted ? node.operand(2) : Operand()};
}

// The sum or the maximum of each row's one-hot vectors. The maximum of none is -infinity.
std::optional<HotVectors> match_pooled_one_hots(const Node& node) {
  const Operand ids = as_one_hot(node.input());
  const auto axis = node.operand("reduction_indices"_in)->type().single_int();
  if (!ids || ids->type().rank() != 2 || ops::known_axis(axis, 3) != 1) return std::nullopt;
  const bool is_binary = node.is("Max"_op);
  const ir::Dim count = ids->type().dim(1);
  if (is_binary && (!count.is_known() || count.is(0))) return std::nullopt;
  return HotVectors{
      &node, ids, {.rows = RowFormat::kPadded, .prune_ids = true, .prune_repeats = is_binary}};
}

// `part` is a matrix of known width.
std::optional<HotVectors> match_hot_vectors(Operand part) {
  Operand vectors = simplify::before_reshapes(part);
  // Keras counts in integers. A narrow dtype might not hold the counts.
  if (const Node* cast = vectors->made_by("Cast"_op);
      cast != nullptr && size_of(cast->input()->type().dtype) >= 4) {
    vectors = cast->input();
  }
  const Node* node = vectors->node();
  const ir::Dim depth = part->type().dim(1);
  if (node == nullptr || vectors->type().dim(-1) != depth || depth.is(0)) return std::nullopt;
  std::optional<HotVectors> hot;
  if (const Operand ids = as_one_hot(vectors)) {
    hot = {node, ids, {.rows = RowFormat::kOnePerRow, .prune_ids = true}};
  } else if (node->is_any({"DenseBincount"_op, "RaggedBincount"_op})) {
    hot = match_bincount(*node);
  } else if (node->is("MultiHot"_op) && node->output_count() == 1) {
    hot = match_indicator(*node);
  } else if (node->is_any({"Sum"_op, "Max"_op})) {
    hot = match_pooled_one_hots(*node);
  }
  if (!hot || !is_index(hot->ids->type().dtype)) return std::nullopt;
  hot->ids = before_exact_casts(hot->ids);
  hot->options.prune_ids &= hot->ids->type().range.min < 0;
  hot->options.prune_large_ids = hot->ids->type().range.max >= depth.value();
  return hot;
}

// One part of a product's input, and its rows of the weights, which are shared and not copied.
struct InputPart {
  Operand values;
  Tensor weights;
  std::optional<HotVectors> hot;
};

// Empty unless each part is a matrix of known width, and together they fit the weights.
std::vector<InputPart> split_input(const Node& product, const Tensor& weights) {
  const Operand input = product.operand(0);
  const Node* concat = input->made_by("ConcatV2"_op);
  const bool has_parts = concat != nullptr && is_last_axis(concat->operand("axis"_in), 2);
  std::vector<InputPart> parts;
  std::int64_t first_row = 0;
  for (const Operand& part : has_parts ? concat->operands("values"_in) : std::span(&input, 1)) {
    const ir::Dim width = part->type().dim(1);
    if (part->type().rank() != 2 || part->type().dtype != DType::kFloat32 || !width.is_known() ||
        width.value() > weights.dim(0) - first_row) {
      return {};
    }
    parts.push_back({part,
                     weights.view(first_row * weights.dim(1), {width.value(), weights.dim(1)}),
                     match_hot_vectors(part)});
    // Ids that are checked outside a branch must be checked whether or not it is taken.
    if (parts.back().hot && parts.back().hot->maker->parent() != product.parent())
      parts.back().hot.reset();
    first_row += width.value();
  }
  return first_row == weights.dim(0) ? parts : std::vector<InputPart>();
}

// The product of the parts that are not hot, or null if there are none.
Operand multiply_the_rest(const std::vector<InputPart>& parts, const Rewriter& rewriter) {
  ir::Operands inputs;
  std::vector<float> rows;
  for (const InputPart& part : parts) {
    if (part.hot) continue;
    inputs.push_back(part.values);
    rows.insert(rows.end(), part.weights.data<float>().begin(), part.weights.data<float>().end());
  }
  if (inputs.empty()) return {};
  const std::int64_t units = parts[0].weights.dim(1);
  const Tensor weights = Tensor::from<float>(rows, {std::ssize(rows) / units, units});
  inputs.emplace_back(rewriter.int_scalar(1));
  const Operand joined = inputs.size() == 2 ? inputs[0] : rewriter.op("ConcatV2"_op, inputs);
  return rewriter.op("MatMul"_op, {joined, rewriter.constant(weights)});
}

Node& build_hot_bag(const InputPart& part, const Node& product, Rewriter& rewriter) {
  const HotVectors& hot = *part.hot;
  rewriter.set_name(hot.maker->name());
  Operand ids = hot.ids;
  if (hot.options.rows != RowFormat::kPadded && ids->type().rank() != 1)
    ids = rewriter.op("Reshape"_op, {ids, rewriter.int_vector({-1})});
  ir::Operands operands{ids, hot.rows, hot.weights};
  std::erase(operands, Operand());
  operands.emplace_back(rewriter.constant(part.weights));
  Node& bag = rewriter.node("EmbeddingBag"_op, operands, hot.options.to_attrs());
  Fusion record = embedding::bag_record(
      kOneHotProductPass, *hot.maker, product,
      {{"params", product.operand(1)}, {"ids", hot.ids}, {"weights", hot.weights}});
  record.scope = hot.maker->name();
  record.replaced = 1;
  bag.notes().fusions.push_back(std::move(record));
  return bag;
}

bool fuse_one_hot_product(Node& product, Rewriter& rewriter) {
  const Tensor* weights = product.operand(1)->constant();
  if (weights == nullptr || weights->rank() != 2 || weights->size() == 0 ||
      weights->dtype() != DType::kFloat32 || product.output()->type().dtype != DType::kFloat32 ||
      transposes_a(product) || transposes_b(product)) {
    return false;
  }
  const std::vector<InputPart> parts = split_input(product, *weights);
  std::int64_t hot_rows = 0;
  for (const InputPart& part : parts) hot_rows += part.hot ? part.weights.dim(0) : 0;
  // The other rows are packed beside the weights, which less would not pay for.
  if (4 * hot_rows < weights->dim(0)) return false;
  const auto spoils_sums = [](const InputPart& part) {
    return part.hot && !ops::is_all_finite(part.weights);
  };
  if (std::ranges::any_of(parts, spoils_sums)) {
    return Rewriter::decline(product, {std::string(kOneHotProductPass), std::string(product.name()),
                                       "the weights hold NaN or infinity, which the product "
                                       "multiplies by the zeros of its input"});
  }

  ir::Operands terms;
  if (const Operand rest = multiply_the_rest(parts, rewriter)) terms.push_back(rest);
  for (const InputPart& part : parts) {
    if (part.hot) terms.emplace_back(build_hot_bag(part, product, rewriter).output());
  }
  // AddN refuses terms with different numbers of rows, as the concatenation did.
  rewriter.set_name(product.name());
  Rewriter::replace(product.output(), terms.size() == 1 ? terms[0] : rewriter.op("AddN"_op, terms));
  return true;
}

}  // namespace

bool fuse_one_hot_products(ir::Graph& graph) {
  static constexpr Rule kRules[] = {{"MatMul"_op, fuse_one_hot_product},
                                    {"BatchMatMulV2"_op, fuse_one_hot_product}};
  return apply_rules(graph, kRules);
}

}  // namespace fuseline::passes

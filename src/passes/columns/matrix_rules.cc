#include <algorithm>

#include "graph/pattern.h"
#include "passes/columns/rules.h"
#include "passes/columns/sparse_rows.h"
#include "passes/match/indices.h"
#include "passes/match/matmul.h"
#include "passes/match/numbers.h"
#include "passes/simplify/parts.h"
#include "passes/simplify/reshapes.h"

namespace fuseline::passes::columns {
namespace {

using namespace ir::patterns;
using ops::Ints;

ir::Pattern one_hot(const ir::Pattern& ids) {
  const auto is_float32 = [](const ir::Value& value) {
    return value.type().dtype == DType::kFloat32;
  };
  return op("OneHot"_op, {ids, constant("depth"), 1, 0})
      .with("axis", -1)
      .where(is_float32, "float32");
}

ir::Attrs multi_hot_attrs(std::int64_t depth, bool is_weighted) {
  return {{"depth", Ints{depth}}, {"weighted", Ints{is_weighted ? 1 : 0}}};
}

// The second of two sizes, if it is known and the first is `rows`.
std::optional<std::int64_t> known_width(ir::Operand dense_shape, ir::Dim rows) {
  const auto& sizes = dense_shape->type().elements;
  if (!sizes || sizes->size() != 2 || !provably_equal(sizes->front(), rows)) return {};
  const ir::Dim width = sizes->back();
  return width.is_known() && width.value() >= 0 ? std::optional(width.value()) : std::nullopt;
}

// The matrix of which `column` is the first of two columns, with its axis kept.
ir::Operand source_of_first_column(ir::Operand column) {
  const ir::Node* node = column->node();
  const auto slice = node != nullptr ? simplify::resolved_slice(*node) : std::nullopt;
  if (!slice || node->input()->type().rank() != 2 || column->type().rank() != 2 ||
      !column->type().dim(1).is(1))
    return {};
  const bool matches =
      slice->axes[0].is_whole && !slice->axes[0].is_reversed && slice->axes[1].begin.is(0);
  return matches ? node->input() : ir::Operand();
}

// If `value` is `arithmetic` of something and a float32 scalar, steps back to that, and gives the
// scalar.
std::optional<float> peel_scalar(ir::Operand& value, ops::OpId arithmetic) {
  const ir::Node* node = value->made_by(arithmetic);
  const Tensor* scalar = node != nullptr ? node->operand(1)->constant() : nullptr;
  if (scalar == nullptr || scalar->dtype() != DType::kFloat32 || scalar->size() != 1 ||
      (scalar->rank() > 0 && scalar->rank() > node->operand(0)->type().rank())) {
    return {};
  }
  value = node->operand(0);
  return scalar->item<float>();
}

// The weights, if `term` is a few numbers times a constant matrix and nothing else reads it.
const Tensor* numeric_weights(ir::Operand term) {
  constexpr std::int64_t kWidestColumn = 64;
  const ir::Node* product = term->node();
  if (!is_plain_matmul(product) || term->uses().size() != 1) return nullptr;
  const ir::Type& x = product->operand("a"_in)->type();
  const Tensor* weights = product->operand("b"_in)->constant();
  const bool fits = weights != nullptr && weights->rank() == 2 &&
                    weights->dtype() == DType::kFloat32 && weights->dim(0) <= kWidestColumn &&
                    x.rank() == 2 && x.dim(1).is(weights->dim(0));
  return fits ? weights : nullptr;
}

}  // namespace

// An indicator column pads its ids with -1, and sums their one-hot rows.
bool fuse_indicator(ir::Node& sum, Rewriter& rewriter) {
  static const ir::Pattern indicator =
      op("Sum"_op, {one_hot(op("SparseToDense"_op,
                               {any("indices"), any("shape"), any("ids"), constant("padding")})),
                    either({ints({-2}), ints({1})})})
          .with("keep_dims", false);
  const ir::Match found = match(sum.output(), indicator);
  if (!found || scalar_int(found["padding"]).value_or(0) >= 0 || scalar_int(found["depth"]) < 0)
    return false;
  const ir::Operand ids = before_exact_casts(found["ids"]);
  const auto rows = SparseRows::of(found["indices"], ids, found["shape"]);
  if (!rows) return false;
  Rewriter::replace(sum.output(), rewriter.op("MultiHot"_op, {ids, rows->limits(rewriter)},
                                              multi_hot_attrs(*scalar_int(found["depth"]), false)));
  return true;
}

// With weights, it makes each id the column of its entry, cuts off those that do not fit, and sums.
bool fuse_weighted_indicator(ir::Node& scatter, Rewriter& rewriter) {
  static const ir::Pattern entries = op("ConcatV2"_op, {any("rows"), any("ids"), ints({1})});
  static const ir::Pattern sorted = op("SparseReorder"_op, {entries, any("weights"), any("shape")});
  static const ir::Pattern cut =
      op("SparseSlice"_op, {sorted, sorted.output(1), any("shape"), ints({0, 0}), any("shape")});
  const ir::Node* slice = scatter.operand("indices"_in)->node();
  const ir::Match found = match(scatter.operand("indices"_in), cut);
  if (!found || scatter.operand("updates"_in) != slice->output(1) ||
      found["weights"]->type().dtype != DType::kFloat32 || found["ids"]->type().rank() != 2 ||
      !found["ids"]->type().dim(1).is(1)) {
    return false;
  }
  const ir::Operand indices = source_of_first_column(found["rows"]);
  const ir::Operand ids = before_exact_casts(simplify::before_reshapes(found["ids"]));
  const auto rows = indices ? SparseRows::of(indices, ids) : std::nullopt;
  const auto depth = rows ? known_width(found["shape"], rows->count()) : std::nullopt;
  if (!depth || known_width(scatter.operand("shape"_in), rows->count()) != depth) return false;
  Rewriter::replace(scatter.output(),
                    rewriter.op("MultiHot"_op, {ids, rows->limits(rewriter), found["weights"]},
                                multi_hot_attrs(*depth, true)));
  return true;
}

// As a dense column, a bucketized one is its one-hot rows side by side.
bool fuse_bucket_indicator(ir::Node& reshape, Rewriter& rewriter) {
  static const ir::Pattern indicator = one_hot(any("ids"));
  const ir::Match found = match(reshape.input(), indicator);
  const ir::Node* bucketize =
      found ? before_exact_casts(found["ids"])->made_by("Bucketize"_op) : nullptr;
  if (bucketize == nullptr) return false;
  const ir::Type& buckets = bucketize->output()->type();
  const ir::Type& result = reshape.output()->type();
  const std::int64_t depth = scalar_int(found["depth"]).value_or(0);
  if (buckets.rank() != 2 || result.rank() != 2 || depth <= buckets.range.max ||
      !buckets.dim(1).is_known() || !provably_equal(result.dim(0), buckets.dim(0)) ||
      !provably_equal(result.dim(1), buckets.dim(1) * depth)) {
    return false;
  }
  const ir::Node& ids = build_bucket_ids(*bucketize, depth, rewriter);
  Rewriter::replace(reshape.output(), rewriter.op("MultiHot"_op, {ids.output(0), ids.output(1)},
                                                  multi_hot_attrs(result.dim(1).value(), false)));
  return true;
}

// A sparse feature as a dense one: as wide as its longest row, or as wide as the model expects.
bool fuse_padding(ir::Node& to_dense, Rewriter& rewriter) {
  const ir::Operand indices = to_dense.operand("sparse_indices"_in);
  const ir::Operand shape = to_dense.operand("output_shape"_in);
  const ir::Operand values = to_dense.operand("sparse_values"_in);
  const auto rows = SparseRows::of(indices, values);
  if (!rows || !rows->is_compact()) return false;
  auto width = known_width(shape, rows->count());
  if (!width && SparseRows::of(indices, values, shape)) width = -1;
  if (!width) return false;
  Rewriter::replace(to_dense.output(), rewriter.op("PaddedRows"_op,
                                                   {values, rows->limits(rewriter),
                                                    to_dense.operand("default_value"_in)},
                                                   {{"width", Ints{*width}}}));
  return true;
}

// A numeric column that is converted or standardised, and then joins the others. Any other
// arithmetic is better left whole, for the pass that fuses elementwise chains.
bool fuse_numeric(ir::Node& last, Rewriter& rewriter) {
  const auto uses = last.output()->uses();
  const auto joins_columns = [](const ir::Use& use) { return use.node->is("ConcatV2"_op); };
  if (last.output()->type().dtype != DType::kFloat32 ||
      std::none_of(uses.begin(), uses.end(), joins_columns))
    return false;
  ir::Operand x = last.output();
  const float scale = peel_scalar(x, "RealDiv"_op).value_or(1);
  const float shift = peel_scalar(x, "Sub"_op).value_or(0);
  if (const ir::Node* cast = x->made_by("Cast"_op);
      cast != nullptr && !cast->attrs().get<bool>("Truncate"))
    x = cast->input();
  const DType from = x->type().dtype;
  if (!is_feature(x) || !(is_index(from) || from == DType::kFloat32 || from == DType::kFloat64))
    return false;
  Rewriter::replace(last.output(),
                    rewriter.op("NumericValues"_op, {x},
                                {{"shift", ops::Floats{shift}}, {"scale", ops::Floats{scale}}}));
  return true;
}

// A linear model has a product for each numeric column. One product serves them all.
bool join_numeric_weights(ir::Node& sum, Rewriter& rewriter) {
  if (sum.parent()->owner() != nullptr) return false;
  ir::Operands terms;
  ir::Operands inputs;
  std::vector<float> stacked;
  std::int64_t units = 0;
  for (const ir::Operand& term : sum.operands()) {
    const Tensor* weights = numeric_weights(term);
    if (weights == nullptr || (!inputs.empty() && weights->dim(1) != units)) {
      terms.push_back(term);
      continue;
    }
    units = weights->dim(1);
    inputs.push_back(term->node()->operand("a"_in));
    stacked.insert(stacked.end(), weights->data<float>().begin(), weights->data<float>().end());
  }
  if (inputs.size() < 2 || units == 0) return false;

  inputs.emplace_back(rewriter.int_scalar(1));
  const Tensor weights =
      Tensor::from<float>(stacked, {static_cast<std::int64_t>(stacked.size()) / units, units});
  terms.emplace_back(
      rewriter.op("MatMul"_op, {rewriter.op("ConcatV2"_op, inputs), rewriter.constant(weights)}));
  Rewriter::replace(sum.output(), terms.size() == 1 ? terms[0] : rewriter.op("AddN"_op, terms));
  return true;
}

}  // namespace fuseline::passes::columns

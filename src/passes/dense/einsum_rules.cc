#include "passes/dense/einsum_rules.h"

#include <algorithm>

#include "ops/array/size_recipe.h"
#include "ops/linalg/einsum_equation.h"
#include "passes/dense/affine.h"
#include "passes/dense/dense_layer.h"
#include "passes/match/readers.h"

namespace fuseline::passes {
namespace {

using ops::Labels;

// An Einsum whose axes lie as
//
//   rows depth units, depth columns -> rows columns units
//
// where the units are known to have size 1, and the weights may have their columns first.
struct EinsumLayer {
  ir::Operand x;
  Tensor w;
  int row_axes = 0;
  int unit_axes = 0;
  Shape depth{};
  Shape columns{};
  bool is_transposed = false;
};

Labels concatenated(Labels front, const Labels& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

bool has_repeats(Labels labels) {
  std::ranges::sort(labels);
  return std::ranges::adjacent_find(labels) != labels.end();
}

std::optional<EinsumLayer> as_einsum_layer(const ir::Node& einsum) {
  if (einsum.operand_count() != 2) return std::nullopt;
  const int side = einsum.operand(1)->constant() != nullptr ? 1 : 0;
  const Tensor* w = einsum.operand(side)->constant();
  const ir::Type& input = einsum.operand(1 - side)->type();
  if (w == nullptr || w->dtype() != DType::kFloat32 || w->size() == 0 ||
      input.dtype != DType::kFloat32 || !input.shape) {
    return std::nullopt;
  }
  const auto axes =
      ops::EinsumEquation(einsum.attrs().get<std::string>("equation"))
          .label_axes({einsum.operand(0)->type().rank(), einsum.operand(1)->type().rank()});
  if (!axes) return std::nullopt;
  const Labels& of_x = axes->operands[1 - side];
  const Labels& of_w = axes->operands[side];
  if (has_repeats(of_x) || has_repeats(of_w) ||
      std::ranges::any_of(of_w, ops::is_broadcast_label)) {
    return std::nullopt;
  }

  const auto is_in = [](const Labels& term) {
    return [&term](int label) { return std::ranges::count(term, label) > 0; };
  };
  const auto depth_begin = std::ranges::find_if(of_x, is_in(of_w));
  const auto depth_end = std::find_if_not(depth_begin, of_x.end(), is_in(of_w));
  const Labels rows(of_x.begin(), depth_begin);
  const Labels depth(depth_begin, depth_end);
  const Labels units(depth_end, of_x.end());
  Labels columns = of_w;
  std::erase_if(columns, is_in(of_x));
  const bool is_transposed = of_w != concatenated(depth, columns);
  if (rows.empty() || depth.empty() || (is_transposed && of_w != concatenated(columns, depth)) ||
      axes->result != concatenated(concatenated(rows, columns), units)) {
    return std::nullopt;
  }

  const int cut = static_cast<int>(is_transposed ? columns.size() : depth.size());
  const Shape front = w->shape().slice(0, cut);
  const Shape back = w->shape().slice(cut, w->rank());
  EinsumLayer layer{.x = einsum.operand(1 - side),
                    .w = *w,
                    .row_axes = static_cast<int>(rows.size()),
                    .unit_axes = static_cast<int>(units.size()),
                    .depth = is_transposed ? back : front,
                    .columns = is_transposed ? front : back,
                    .is_transposed = is_transposed};
  for (int axis = input.rank() - layer.unit_axes; axis < input.rank(); ++axis) {
    if (!input.dim(axis).is(1)) return std::nullopt;
  }
  return layer;
}

ir::Operand with_flat_depth(Rewriter& rewriter, const EinsumLayer& layer) {
  ir::Operand x = layer.x;
  for (int i = 0; i < layer.unit_axes; ++i) {
    x = rewriter.op("Squeeze"_op, {x}, {{"squeeze_dims", ops::Ints{x->type().rank() - 1}}});
  }
  if (layer.depth.rank() == 1) return x;
  // The product would check only the sizes' total.
  ops::Ints sizes(layer.row_axes, -1);
  sizes.insert(sizes.end(), layer.depth.begin(), layer.depth.end());
  x = rewriter.op("EnsureShape"_op, {x}, {{"shape", PartialShape(sizes)}});
  return regrouped(rewriter, x, layer.row_axes, {layer.depth.element_count()});
}

// The linear layer that `reshape` alone reads, if it changes only how the columns are grouped.
ir::Value* layer_regrouped_by(const ir::Node& reshape) {
  if (!reshape.is_any({"ReshapeToSizes"_op, "ExpandDims"_op})) return nullptr;
  if (!DenseLayer::linear_before(*reshape.input().value, reshape)) return nullptr;
  const ir::Type& flat = reshape.input()->type();
  const ir::Type& grouped = reshape.output()->type();
  const int row_axes = flat.rank() - 1;
  if (row_axes < 1 || reshape.operand_count() != (reshape.is("ExpandDims"_op) ? 2 : 1)) {
    return nullptr;
  }
  const std::optional<Shape> columns = channels_of(grouped, grouped.rank() - row_axes);
  if (!columns || !flat.dim(-1).is(columns->element_count())) return nullptr;
  for (int axis = 0; axis < row_axes; ++axis) {
    if (!provably_equal(flat.dim(axis), grouped.dim(axis))) return nullptr;
  }
  return reshape.input().value;
}

}  // namespace

ir::Operand regrouped(Rewriter& rewriter, ir::Operand value, int kept, const Shape& sizes) {
  std::vector<ops::SizeRecipe::Term> terms;
  terms.reserve(kept + sizes.rank());
  for (int axis = 0; axis < kept; ++axis) terms.push_back({.factors = {{false, 0, axis}}});
  for (const std::int64_t size : sizes) terms.push_back({.scale = size, .factors = {}});
  return rewriter.op("ReshapeToSizes"_op, {value},
                     {{"sizes", ops::SizeRecipe(std::move(terms)).text()}});
}

bool lower_einsum_to_product(ir::Node& root, Rewriter& rewriter) {
  const std::optional<EinsumLayer> layer = as_einsum_layer(root);
  if (!layer) return false;
  const std::int64_t depth = layer->depth.element_count();
  const std::int64_t columns = layer->columns.element_count();
  const Tensor w =
      layer->w.reshaped(layer->is_transposed ? Shape{columns, depth} : Shape{depth, columns});
  ir::Operand y =
      rewriter.op("BatchMatMulV2"_op, {with_flat_depth(rewriter, *layer), rewriter.constant(w)},
                  {{"adj_y", layer->is_transposed}});
  y.name = root.output()->name();  // It has the same elements, for reports to name.
  if (layer->columns.rank() != 1) y = regrouped(rewriter, y, layer->row_axes, layer->columns);
  for (int i = 0; i < layer->unit_axes; ++i) {
    y = rewriter.op("ExpandDims"_op, {y, rewriter.int_scalar(y->type().rank())});
  }
  Rewriter::replace(root.output(), y);
  return true;
}

bool move_step_before_reshape(ir::Node& root, Rewriter& rewriter) {
  const int side = root.operand(0)->constant() != nullptr ? root.operand_count() - 1 : 0;
  const ir::Value& grouped = *root.operand(side).value;
  const ir::Node* reshape = sole_producer(grouped, root);
  if (reshape == nullptr) return false;
  ir::Value* flat = layer_regrouped_by(*reshape);
  if (flat == nullptr) return false;

  ir::Operands operands = root.operands();
  operands[side] = flat;
  if (operands.size() == 2) {
    const Tensor* constant = operands[1 - side]->constant();
    if (constant == nullptr || constant->dtype() != DType::kFloat32) return false;
    const int rank = grouped.type().rank();
    const std::vector<double> numbers =
        spread_over(*constant, *channels_of(grouped.type(), rank - flat->type().rank() + 1), rank);
    if (numbers.empty()) return false;
    operands[1 - side] = rewriter.constant(float_vector(numbers));
  }
  ir::Operands reshaped = reshape->operands();
  reshaped[0] = rewriter.op(root.op(), operands, root.attrs());
  reshaped[0].name = root.output()->name();
  Rewriter::replace(root.output(), rewriter.op(reshape->op(), reshaped, reshape->attrs()));
  return true;
}

}  // namespace fuseline::passes

#include <algorithm>

#include "core/tensor_values.h"
#include "graph/pattern.h"
#include "passes/dense/affine.h"
#include "passes/dense/dense_passes.h"
#include "passes/match/axes.h"
#include "passes/match/readers.h"
#include "passes/rewriter.h"
#include "passes/simplify/reshapes.h"
#include "passes/simplify/size_products.h"
#include "passes/simplify/uniform.h"

// The standardisation is matched first, as a LayerNorm that then swallows its scale and offset.
namespace fuseline::passes {
namespace {

using namespace ir::patterns;
using ir::Pattern;

// A parameter with an element for each position in `shape`: `fallback` if there is none, and
// undefined if it varies along other axes or would add some.
Tensor parameter_over(const ir::Operand& given, const Shape& shape, int rank, double fallback) {
  const std::vector<double> numbers = given ? spread_over(*given->constant(), shape, rank)
                                            : std::vector(shape.element_count(), fallback);
  return numbers.empty() ? Tensor() : float_vector(numbers).reshaped(shape);
}

bool replace_with_layer_norm(ir::Node& root, Rewriter& rewriter, ir::Operand x, const Tensor& scale,
                             const Tensor& offset, float epsilon) {
  if (!scale.defined() || !offset.defined()) return false;
  Rewriter::replace(
      root.output(),
      rewriter.op("LayerNorm"_op, {x, rewriter.constant(scale), rewriter.constant(offset)},
                  {{"epsilon", epsilon}}));
  return true;
}

Pattern mean_of(const Pattern& x) { return op("Mean"_op, {x, constant()}).with("keep_dims", true); }

Pattern square_of(const Pattern& x) { return either({square(x), x * x, pow(x, 2)}); }

// Binds x, mean, spread (the variance's reduction), epsilon, and perhaps drift, scale and offset.
Pattern spelled_with_moments() {
  const Pattern x = any("x");
  const Pattern mean = mean_of(x).as("mean");
  const Pattern centred = x - mean;
  const Pattern squares = either({op("SquaredDifference"_op, {x, mean}), square_of(centred)});
  // Keras 3 subtracts the squared mean from the mean square, in newer versions after centring.
  const Pattern raw_variance =
      either({mean_of(square_of(x)).as("spread") - square_of(mean),
              mean_of(squares).as("spread") - square_of(mean_of(centred).as("drift"))});
  const Pattern variance =
      either({mean_of(squares).as("spread"), raw_variance, maximum(raw_variance, 0)});
  const Pattern padded = variance + constant("epsilon");
  // Keras's sqrt clips at 0 first.
  const Pattern deviation =
      either({sqrt(padded), pow(padded, 0.5), sqrt(maximum(padded, 0).as("clipped"))});
  const Pattern inverse = either({rsqrt(padded), op("Reciprocal"_op, {deviation})});
  const Pattern factor = either({inverse, inverse * constant("scale")}).as("factor");

  // tf.nn.batch_normalization: x * factor + (offset - mean * factor)
  const Pattern negated = -mean * any("factor");
  const Pattern shift =
      either({constant("offset") - mean * any("factor"), negated, negated + constant("offset")});
  const Pattern scaled = either({centred, centred * constant("scale")});
  return either({x * factor + shift, centred * factor, scaled / deviation});
}

bool fuse_moments(ir::Node& root, Rewriter& rewriter) {
  static const Pattern pattern = spelled_with_moments();
  const ir::Match found = ir::match(root.output(), pattern);
  if (!found) return false;
  const ir::Type& x = found["x"]->type();
  const auto axes_of = [&](std::string_view mean) {
    return trailing_axis_count(found.node(mean)->operand("reduction_indices"_in), x.rank());
  };
  const int axes = axes_of("mean");
  const std::optional<Shape> shape = channels_of(x, axes);
  const Tensor& epsilon = *found["epsilon"]->constant();
  const auto has_same_axes = [&](std::string_view name) {
    return !found[name] || axes_of(name) == axes;
  };
  if (!shape || !has_same_axes("spread") || !has_same_axes("drift") || epsilon.size() != 1 ||
      root.output()->type().rank() != x.rank() || (found["clipped"] && epsilon.item<float>() < 0)) {
    return false;
  }
  return replace_with_layer_norm(
      root, rewriter, found["x"], parameter_over(found["scale"], *shape, x.rank(), 1),
      parameter_over(found["offset"], *shape, x.rank(), 0), epsilon.item<float>());
}

// Keras 2 reshapes x to [1, rows, width, 1], so that each row is a channel of a batch normalisation
// in training mode.
bool fuse_batch_norm_of_rows(ir::Node& root, Rewriter& rewriter) {
  static const Pattern pattern =
      op("Reshape"_op, {op("FusedBatchNormV3"_op, {op("Reshape"_op, {any("x"), any()}).as("rows"),
                                                   any("ones"), any("zeros"), any(), any()})
                            .with("is_training", true)
                            .with("exponential_avg_factor", 1.0F)
                            .with("data_format", "NCHW")
                            .as("normalized"),
                        any()});
  const ir::Match found = ir::match(root.output(), pattern);
  if (!found) return false;
  const ir::Type& x = found["x"]->type();
  const ir::Type& rows = found["rows"]->type();
  const auto is_for_each_row = [&](ir::Operand vector, double number) {
    return vector->type().rank() == 1 && simplify::uniform_value(*vector.value) == number &&
           simplify::size_on_axis(vector.value, 0) ==
               simplify::size_on_axis(found["rows"].value, 1);
  };
  if (rows.rank() != 4 || !rows.dim(0).is(1) || !rows.dim(3).is(1) ||
      !simplify::keeps_every_element(*found.node("rows")) ||
      !provably_same_shape(root.output()->type(), x) || !is_for_each_row(found["ones"], 1) ||
      !is_for_each_row(found["zeros"], 0)) {
    return false;
  }
  for (int axes = 1; const std::optional<Shape> shape = channels_of(x, axes); ++axes) {
    if (!rows.dim(2).is(shape->element_count())) continue;
    return replace_with_layer_norm(root, rewriter, found["x"], parameter_over({}, *shape, 0, 1),
                                   parameter_over({}, *shape, 0, 0),
                                   found.node("normalized")->attrs().get<float>("epsilon"));
  }
  return false;
}

bool absorb_scale_and_offset(ir::Node& root, Rewriter& rewriter) {
  const ir::Value* source = affine_source(*root.output());
  const ir::Node* norm = source != nullptr ? sole_producer(*source, "LayerNorm"_op, root) : nullptr;
  if (norm == nullptr) return false;
  const Tensor* scale = norm->operand("scale"_in)->constant();
  const Tensor* offset = norm->operand("offset"_in)->constant();
  if (scale == nullptr || offset == nullptr) return false;
  const std::optional<ChannelAffine> affine = affine_ending_in(*root.output(), scale->rank());
  if (!affine || affine->input.value != source) return false;
  return replace_with_layer_norm(
      root, rewriter, norm->input(), scaled_channels(*scale, affine->scale),
      mapped_channels(*offset, *affine), norm->attrs().get<float>("epsilon"));
}

}  // namespace

bool fuse_layer_norms(ir::Graph& graph) {
  static constexpr Rule kRules[] = {
      {"AddV2"_op, fuse_moments},
      {"Mul"_op, fuse_moments},
      {"RealDiv"_op, fuse_moments},
      {"Reshape"_op, fuse_batch_norm_of_rows},
      {"AddV2"_op, absorb_scale_and_offset},
      {"BiasAdd"_op, absorb_scale_and_offset},
      {"Mul"_op, absorb_scale_and_offset},
  };
  return apply_rules(graph, kRules);
}

}  // namespace fuseline::passes

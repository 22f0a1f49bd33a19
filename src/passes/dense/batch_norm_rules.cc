#include "passes/dense/batch_norm_rules.h"

#include <cmath>

#include "core/tensor_values.h"
#include "ops/nn/data_format.h"
#include "passes/dense/affine.h"
#include "passes/dense/dense_layer.h"
#include "passes/simplify/reshapes.h"

namespace fuseline::passes {
namespace {

// Weights that are this large, and that something else reads too, are not copied.
constexpr std::int64_t kLargestSharedWeights = std::int64_t{1} << 20U;

bool may_rewrite(const ir::Operand& weights) {
  return weights->constant() != nullptr &&
         (weights->uses().size() == 1 || weights->constant()->size() <= kLargestSharedWeights);
}

// The model keeps the source of weights that a pass has rewritten, for its other signatures. Large
// ones with this many columns are better left alone: a pass over their input costs little beside
// their product.
bool is_worth_rewriting(const Tensor& weights) {
  constexpr std::int64_t kMostElements = std::int64_t{1} << 16U;
  constexpr std::int64_t kManyColumns = 128;
  return weights.size() <= kMostElements || weights.shape().back() < kManyColumns;
}

// A bias or a scale: all `neutral` if the layer has none, and undefined if it is not a constant
// that fits.
Tensor constant_channels(const ir::Operand& term, std::int64_t width, double neutral) {
  if (!term) return float_vector(std::vector(width, neutral));
  const Tensor* values = term->constant();
  return values != nullptr && values->shape() == Shape{width} ? *values : Tensor();
}

bool is_channels_last_convolution(const ir::Node* node) {
  return node != nullptr && node->is_any({"Conv2D"_op, "Conv3D"_op, "DepthwiseConv2dNative"_op}) &&
         node->attrs().get<std::string>("data_format").ends_with('C');
}

// A one-dimensional convolution is a Conv2D and a Squeeze.
const ir::Value* through_squeeze(const ir::Value* value) {
  const ir::Node* squeeze = value->made_by("Squeeze"_op);
  return squeeze != nullptr ? squeeze->input().value : value;
}

// tf.contrib's layer reshapes a matrix to rank 4 around the op. Gives the matrix, and the value
// that has its shape again; without such reshapes, the op's own input and result.
std::pair<ir::Operand, ir::Value*> outside_reshapes(const ir::Node& norm) {
  const ir::Node* before = norm.input()->made_by("Reshape"_op);
  const std::span<const ir::Use> uses = norm.output()->uses();
  if (before != nullptr && uses.size() == 1 && uses[0].node->is("Reshape"_op)) {
    const ir::Type& matrix = before->input()->type();
    if (simplify::keeps_every_element(*before) &&
        provably_same_shape(matrix, uses[0].node->output()->type()) &&
        provably_equal(matrix.dim(-1), norm.input()->type().dim(-1))) {
      return {before->input(), uses[0].node->output()};
    }
  }
  return {norm.input(), norm.output()};
}

}  // namespace

bool expand_batch_norm(ir::Node& root, Rewriter& rewriter) {
  const ir::Attrs& attrs = root.attrs();
  const bool is_fused = root.is("FusedBatchNormV3"_op);
  if (is_fused ? attrs.get<bool>("is_training") : !attrs.get<bool>("scale_after_normalization")) {
    return false;
  }
  for (int k = 1; k < root.output_count(); ++k) {
    if (!root.output(k)->uses().empty()) return false;
  }
  const ir::Type& x = root.input()->type();
  const bool channels_first = is_fused && !attrs.get<std::string>("data_format").ends_with('C');
  const ir::Dim channels = x.dim(channels_first ? 1 : -1);
  const bool has_rank = x.rank() == 4 || (is_fused && x.rank() == 5);
  if (x.dtype != DType::kFloat32 || !has_rank || !channels.is_known()) return false;
  for (const ir::Operand& operand : std::span(root.operands()).subspan(1)) {
    const Tensor* parameter = operand->constant();
    if (parameter == nullptr || parameter->shape() != Shape{channels.value()}) return false;
  }

  const auto parameter = [&](ops::OperandName of_fused, ops::OperandName of_global) {
    return to_doubles(*root.operand(is_fused ? of_fused : of_global)->constant());
  };
  const std::vector<double> offset = parameter("offset"_in, "beta"_in);
  const std::vector<double> mean = parameter("mean"_in, "m"_in);
  const std::vector<double> variance = parameter("variance"_in, "v"_in);
  const float epsilon = attrs.get<float>(is_fused ? "epsilon" : "variance_epsilon");
  const auto [input, result] =
      channels_first ? std::pair(root.input(), root.output()) : outside_reshapes(root);
  ChannelAffine affine{input, parameter("scale"_in, "gamma"_in), offset};
  for (std::size_t c = 0; c < offset.size(); ++c) {
    affine.scale[c] /= std::sqrt(variance[c] + epsilon);
    affine.shift[c] -= mean[c] * affine.scale[c];
  }

  const Shape shape = ops::channel_shape(channels.value(), x.rank(), channels_first);
  const auto apply = [&](ops::OpId op, ir::Operand y, const std::vector<double>& numbers) {
    return rewriter.op(op, {y, rewriter.constant(float_vector(numbers).reshaped(shape))});
  };
  const bool centres_first = !affine.has_small_shift();
  const ir::Operand centred = centres_first ? apply("Sub"_op, affine.input, mean) : affine.input;
  Rewriter::replace(result, apply("AddV2"_op, apply("Mul"_op, centred, affine.scale),
                                  centres_first ? offset : affine.shift));
  return true;
}

bool fold_into_previous_dense(ir::Node& root, Rewriter& rewriter) {
  const ir::Value* source = affine_source(*root.output());
  if (source == nullptr || source->node() == nullptr || !is_dense_layer(*source->node()))
    return false;
  const std::optional<ChannelAffine> affine = affine_ending_in(*root.output());
  if (!affine) return false;
  std::optional<DenseLayer> layer = DenseLayer::linear_before(*affine->input.value, root);
  if (!layer) return false;
  const Tensor bias = constant_channels(layer->bias, std::ssize(affine->scale), 0);
  const Tensor scale = constant_channels(layer->scale, std::ssize(affine->scale), 1);
  if (!bias.defined() || !scale.defined() || (affine->scales() && layer->addend)) return false;
  if (affine->scales()) layer->scale = rewriter.constant(scaled_channels(scale, affine->scale));
  if (layer->bias || affine->shifts())
    layer->bias = rewriter.constant(mapped_channels(bias, *affine));
  return layer->replace(root, rewriter);
}

bool fold_into_previous_convolution(ir::Node& root, Rewriter& rewriter) {
  const ir::Value* source = affine_source(*root.output());
  if (source == nullptr) return false;
  const ir::Value* convolved = through_squeeze(source);
  const ir::Node* convolution = convolved->node();
  if (!is_channels_last_convolution(convolution)) return false;
  const std::optional<ChannelAffine> affine = affine_ending_in(*root.output());
  if (!affine || affine->input.value != source) return false;
  if (!affine->scales() && affine->node_count == 1) return false;  // Only the bias is left.
  const ir::Operand filter = convolution->operand("filter"_in);
  if (source->uses().size() > 1 || convolved->uses().size() > 1 || !may_rewrite(filter) ||
      convolution->parent() != root.parent() ||
      !convolved->type().dim(-1).is(static_cast<std::int64_t>(affine->scale.size()))) {
    return false;
  }

  rewriter.set_name(convolution->name());
  ir::Value* scaled = rewriter.constant(scaled_channels(*filter->constant(), affine->scale));
  ir::Value* y =
      rewriter.op(convolution->op(), {convolution->input(), scaled}, convolution->attrs());
  if (source != convolved) y = rewriter.op("Squeeze"_op, {y}, source->node()->attrs());
  if (affine->shifts())
    y = rewriter.op("AddV2"_op, {y, rewriter.constant(float_vector(affine->shift))});
  Rewriter::replace(root.output(), y);
  return true;
}

bool fold_into_next_dense(ir::Node& root, Rewriter& rewriter) {
  DenseLayer layer = DenseLayer::of(root);
  if (layer.x->uses().size() > 1 || !may_rewrite(layer.w)) return false;
  const std::optional<ChannelAffine> affine = affine_ending_in(*layer.x.value);
  const Tensor& w = *layer.w->constant();
  if (!affine || !affine->has_small_shift() || w.rank() != 2 || w.dim(0) != affine->scale.size()) {
    return false;
  }
  const Tensor old_bias = constant_channels(layer.bias, w.dim(1), 0);
  const Tensor old_scale = constant_channels(layer.scale, w.dim(1), 1);
  if (!old_bias.defined() || !old_scale.defined() || !is_worth_rewriting(w)) return false;

  std::vector<double> bias = to_doubles(old_bias);
  Tensor scaled = layer.scale ? scaled_channels(w, to_doubles(old_scale)) : w.clone();
  float* weight = scaled.mutable_data<float>().data();
  for (std::int64_t k = 0; k < w.dim(0); ++k) {
    for (double& sum : bias) {
      sum += affine->shift[k] * *weight;
      *weight = static_cast<float>(affine->scale[k] * *weight);
      ++weight;
    }
  }
  layer.x = affine->input;
  layer.w = rewriter.constant(scaled);
  layer.scale = {};
  if (affine->shifts()) layer.bias = rewriter.constant(float_vector(bias));
  return layer.replace(root, rewriter);
}

}  // namespace fuseline::passes

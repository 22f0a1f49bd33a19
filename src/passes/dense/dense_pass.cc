#include "graph/pattern.h"
#include "passes/dense/batch_norm_rules.h"
#include "passes/dense/dense_layer.h"
#include "passes/dense/dense_passes.h"
#include "passes/dense/dice_rule.h"
#include "passes/dense/einsum_rules.h"
#include "passes/dense/gated_activations.h"
#include "passes/match/matmul.h"
#include "passes/match/readers.h"
#include "passes/simplify/reshapes.h"
#include "passes/simplify/transposed_weights.h"

// A product becomes a Dense, which then swallows one neighbour for each rule.
namespace fuseline::passes {
namespace {

using kernels::Activation;

bool start_from_product(ir::Node& root, Rewriter& rewriter) {
  DenseLayer layer{.x = root.operand(0), .w = root.operand(1), .name = root.name()};
  if (root.notes_if_any() != nullptr) layer.near_miss = root.notes().near_miss;
  const int rank = layer.x->type().rank();
  if (layer.x->type().dtype != DType::kFloat32 || layer.w->type().dtype != DType::kFloat32 ||
      layer.w->type().rank() != 2 || transposes_a(root)) {
    return false;
  }
  if (root.is("BatchMatMulV2"_op) ? rank == 0 || rank == 1 : rank != 2 && rank != -1) return false;

  if (transposes_b(root)) {
    const Tensor* w = layer.w->constant();
    if (w == nullptr || w->size() > simplify::kLargestTransposed) return false;
    layer.w = rewriter.constant(transposed(*w));
  }
  // Dense takes any rank, where this product refuses all but one.
  if (rank == -1 && !root.is("BatchMatMulV2"_op)) {
    layer.x =
        rewriter.op("EnsureShape"_op, {layer.x}, {{"shape", PartialShape(ops::Ints{-1, -1})}});
  }
  return layer.replace(root, rewriter);
}

// Tensordot flattens the leading axes before its product, and restores them after it.
bool absorb_reshapes(ir::Node& root, Rewriter& rewriter) {
  const ir::Node* dense = sole_producer(*root.input().value, "Dense"_op, root);
  if (dense == nullptr) return false;
  DenseLayer layer = DenseLayer::of(*dense);
  const ir::Node* flatten = layer.x->made_by("Reshape"_op);
  if (flatten == nullptr || layer.addend || layer.residual ||
      !simplify::keeps_every_element(*flatten))
    return false;
  const ir::Type& whole = flatten->input()->type();
  const ir::Type& flat = layer.x->type();
  const ir::Type& result = root.output()->type();
  if (whole.rank() < 2 || flat.rank() != 2 || result.rank() != whole.rank()) return false;
  if (!provably_equal(flat.dim(1), whole.dim(-1))) return false;
  if (!provably_equal(result.dim(-1), dense->output()->type().dim(-1))) return false;
  // Once all other sizes agree, the last one has to: it may be spelled -1.
  int unproved = 0;
  for (int axis = 0; axis + 1 < whole.rank(); ++axis) {
    if (provably_equal(whole.dim(axis), result.dim(axis))) continue;
    const std::optional<ir::Dims>& spelled = root.operand("shape"_in)->type().elements;
    if (!spelled || !(*spelled)[axis].is(-1) || ++unproved > 1) return false;
  }
  layer.x = flatten->input();
  return layer.replace(root, rewriter);
}

bool is_bias_for(const ir::Type& term, const ir::Type& product) {
  return term.rank() == 1 && provably_equal(term.dim(0), product.dim(-1));
}

// A term that is added to the product: a bias, another product, or a skip connection.
bool absorb_term(ir::Node& root, Rewriter& rewriter) {
  const bool is_bias_add = root.is("BiasAdd"_op);
  for (int side = 0; side < (is_bias_add ? 1 : 2); ++side) {
    std::optional<DenseLayer> layer = DenseLayer::linear_before(*root.operand(side).value, root);
    if (!layer) continue;
    const ir::Type& product = root.operand(side)->type();
    const ir::Operand term = root.operand(1 - side);
    if (is_bias_add) {
      const bool has_channels_last = root.attrs().get<std::string>("data_format") == "NHWC";
      if (layer->bias || !(has_channels_last || product.rank() == 2)) continue;
      layer->bias = term;
    } else if (!layer->bias && is_bias_for(term->type(), product)) {
      layer->bias = term;
    } else if (!layer->addend && !layer->w_scales && provably_same_shape(term->type(), product)) {
      layer->addend = term;
    } else {
      continue;
    }
    return layer->replace(root, rewriter);
  }
  return false;
}

// A term that is added after the activation, or after the layer has all its other terms.
bool absorb_residual(ir::Node& root, Rewriter& rewriter) {
  for (int side = 0; side < 2; ++side) {
    std::optional<DenseLayer> layer = DenseLayer::before(*root.operand(side).value, root);
    const ir::Operand term = root.operand(1 - side);
    if (layer && !layer->residual &&
        provably_same_shape(term->type(), root.operand(side)->type())) {
      layer->residual = term;
      return layer->replace(root, rewriter);
    }
  }
  return false;
}

template <Activation kActivation>
bool absorb_activation(ir::Node& root, Rewriter& rewriter) {
  std::optional<DenseLayer> layer = DenseLayer::linear_before(*root.input().value, root);
  if (!layer) return false;
  layer->activation = kActivation;
  if (kActivation == Activation::kLeakyRelu) layer->alpha = root.attrs().get<float>("alpha");
  return layer->replace(root, rewriter);
}

// max(x, slope * x)
bool absorb_leaky_maximum(ir::Node& root, Rewriter& rewriter) {
  using namespace ir::patterns;
  static const ir::Pattern sum = either({op("Dense"_op), op("QuantizedDense"_op)}).as("sum");
  static const ir::Pattern leaky_relu = maximum(sum, (sum * constant("slope")).as("inner"));
  const ir::Match found = ir::match(root.output(), leaky_relu);
  if (!found || found["sum"]->uses().size() != 2 || found["inner"]->uses().size() != 1)
    return false;
  DenseLayer layer = DenseLayer::of(*found.node("sum"));
  const Tensor& slope = *found["slope"]->constant();
  if (!layer.is_linear() || found["sum"]->region() != root.parent() || slope.rank() != 0) {
    return false;
  }
  layer.activation = Activation::kLeakyRelu;
  layer.alpha = slope.item<float>();
  return layer.alpha > 0 && layer.alpha <= 1 && layer.replace(root, rewriter);
}

}  // namespace

bool fuse_dense_layers(ir::Graph& graph) {
  static const std::vector<Rule> rules = [] {
    std::vector<Rule> all{
        {"Einsum"_op, lower_einsum_to_product},
        {"MatMul"_op, start_from_product},
        {"BatchMatMul"_op, start_from_product},
        {"BatchMatMulV2"_op, start_from_product},
        {"Reshape"_op, absorb_reshapes},
        {"BiasAdd"_op, absorb_term},
        {"AddV2"_op, absorb_term},
        {"Relu"_op, absorb_activation<Activation::kRelu>},
        {"Relu6"_op, absorb_activation<Activation::kRelu6>},
        {"LeakyRelu"_op, absorb_activation<Activation::kLeakyRelu>},
        {"Elu"_op, absorb_activation<Activation::kElu>},
        {"Selu"_op, absorb_activation<Activation::kSelu>},
        {"Sigmoid"_op, absorb_activation<Activation::kSigmoid>},
        {"Tanh"_op, absorb_activation<Activation::kTanh>},
        {"Mul"_op, absorb_gated_activation},
        {"RealDiv"_op, absorb_gated_activation},
        {"AddV2"_op, fuse_dice},
        {"Maximum"_op, absorb_leaky_maximum},
        {"FusedBatchNormV3"_op, expand_batch_norm},
        {"BatchNormWithGlobalNormalization"_op, expand_batch_norm},
        {"Dense"_op, fold_into_next_dense},
    };
    for (const ops::OpId step : {"AddV2"_op, "BiasAdd"_op, "Mul"_op, "RealDiv"_op, "Sub"_op}) {
      all.push_back({step, fold_into_previous_dense});
      all.push_back({step, fold_into_previous_convolution});
    }
    all.push_back({"AddV2"_op, absorb_residual});
    for (const ops::OpId step : {"AddV2"_op, "Relu"_op, "Relu6"_op, "LeakyRelu"_op, "Elu"_op,
                                 "Selu"_op, "Sigmoid"_op, "Tanh"_op}) {
      all.push_back({step, move_step_before_reshape});
    }
    return all;
  }();
  return apply_rules(graph, rules);
}

}  // namespace fuseline::passes

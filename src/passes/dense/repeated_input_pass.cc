#include <algorithm>

#include "core/tensor_values.h"
#include "passes/dense/affine.h"
#include "passes/dense/dense_layer.h"
#include "passes/dense/dense_passes.h"

namespace fuseline::passes {
namespace {

// reshape(tile(query, [1, T]), [-1, T, width]), which is how attention units spell it.
bool is_unfolded_tile(const ir::Value& part) {
  const ir::Node* reshape = part.made_by("Reshape"_op);
  const ir::Node* tile = reshape != nullptr ? reshape->input()->made_by("Tile"_op) : nullptr;
  if (tile == nullptr) return false;
  const ir::Type& query = tile->input()->type();
  const std::optional<ir::Dims>& multiples = tile->operand("multiples"_in)->type().elements;
  return query.rank() >= 1 && multiples && !multiples->empty() &&
         provably_equal(query.dim(-1), part.type().dim(-1)) &&
         provably_equal(multiples->back(), part.type().dim(-2));
}

// Whether `part` is the same all along its second axis from the end.
bool is_repeated(const ir::Value& part) {
  if (part.type().dim(-2).is(1)) return false;
  const ir::Node* spread = part.made_by("Tile"_op);
  if (spread == nullptr) spread = part.made_by("BroadcastTo"_op);
  if (spread == nullptr) return is_unfolded_tile(part);
  const ir::Type& source = spread->input()->type();
  return source.rank() >= 0 && (source.rank() < 2 || source.dim(-2).is(1));
}

// Some of a layer's inputs, with their rows of its weights.
struct Share {
  ir::Operands parts;
  std::vector<float> weights;

  Tensor matrix(std::int64_t columns) const {
    Tensor result =
        Tensor::uninitialized(DType::kFloat32, {std::ssize(weights) / columns, columns});
    std::copy(weights.begin(), weights.end(), result.mutable_data<float>().begin());
    return result;
  }
};

// A Reshape to [-1, width] that only `dense` reads and that keeps the last axis, or null.
const ir::Node* flattening_before(const ir::Node& dense) {
  const ir::Node* reshape = sole_producer(*dense.input().value, "Reshape"_op, dense);
  if (reshape == nullptr) return nullptr;
  const std::optional<ir::Dims>& sizes = reshape->operand("shape"_in)->type().elements;
  const bool flattens = sizes && sizes->size() == 2 && sizes->front().is(-1) &&
                        provably_equal(sizes->back(), reshape->input()->type().dim(-1));
  return flattens ? reshape : nullptr;
}

bool share_repeated_parts(ir::Node& root, Rewriter& rewriter) {
  const ir::Node* flatten = flattening_before(root);
  const ir::Node& reader = flatten != nullptr ? *flatten : root;
  const ir::Node* concat = sole_producer(*reader.input().value, "ConcatV2"_op, reader);
  if (concat == nullptr) return false;
  const DenseLayer layer = DenseLayer::of(root);
  const Tensor* w = layer.w->constant();
  const ir::Type& joined = concat->output()->type();
  const std::optional<std::int64_t> axis = concat->operand("axis"_in)->type().single_int();
  if (layer.addend || w == nullptr || w->rank() != 2 || w->size() == 0 || joined.rank() < 2 ||
      !joined.dim(-1).is(w->dim(0)) || (axis != -1 && axis != joined.rank() - 1)) {
    return false;
  }
  const std::span<const ir::Operand> parts = concat->operands("values"_in);
  const auto fits = [&](const ir::Operand& part) {
    return part->type().rank() == joined.rank() && part->type().dim(-1).is_known();
  };
  if (!std::all_of(parts.begin(), parts.end(), fits)) return false;
  const std::int64_t count = std::count_if(
      parts.begin(), parts.end(), [](const ir::Operand& part) { return is_repeated(*part.value); });
  if (count == 0 || count == std::ssize(parts)) return false;

  const std::int64_t columns = w->dim(1);
  const Tensor* scale = layer.scale ? layer.scale->constant() : nullptr;
  if (layer.scale && (scale == nullptr || scale->shape() != Shape{columns})) return false;
  const Tensor scaled = scale != nullptr ? scaled_channels(*w, to_doubles(*scale)) : *w;
  Share repeated;
  Share varying;
  const float* rows = scaled.data<float>().data();
  for (const ir::Operand& part : parts) {
    Share& share = is_repeated(*part.value) ? repeated : varying;
    const std::int64_t size = part->type().dim(-1).value() * columns;
    share.parts.push_back(part);
    share.weights.insert(share.weights.end(), rows, rows + size);
    rows += size;
  }
  ir::Operands operands = repeated.parts;
  operands.insert(operands.end(), varying.parts.begin(), varying.parts.end());
  operands.push_back(rewriter.constant(repeated.matrix(columns)));
  operands.push_back(rewriter.constant(varying.matrix(columns)));
  if (layer.bias) operands.push_back(layer.bias);
  ops::Attrs attrs = root.attrs().with("has_scale", false).with("has_residual", false);
  attrs.set("repeated", count);
  ir::Operand y = rewriter.op("RepeatedDense"_op, operands, attrs);
  if (flatten != nullptr) {
    y = rewriter.op("Reshape"_op,
                    {y, rewriter.constant(Tensor::vector<std::int64_t>({-1, columns}))});
  }
  if (layer.residual) y = rewriter.op("AddV2"_op, {y, layer.residual});
  Rewriter::replace(root.output(), y);
  return true;
}

}  // namespace

bool share_repeated_inputs(ir::Graph& graph) {
  static constexpr Rule kRules[] = {{"Dense"_op, share_repeated_parts}};
  return apply_rules(graph, kRules);
}

}  // namespace fuseline::passes

#include "passes/dense/dense_layer.h"

#include "passes/dense/affine.h"

namespace fuseline::passes {

DenseLayer DenseLayer::of(const ir::Node& dense) {
  const auto options = ops::DenseOptions::of(dense.attrs());
  return {
      .x = dense.operand(0),
      .w = dense.operand(1),
      .bias = options.has_bias ? dense.operand(2) : ir::Operand(),
      .addend = options.has_addend ? dense.operand(options.addend_position()) : ir::Operand(),
      .scale = options.has_scale ? dense.operand(options.scale_position()) : ir::Operand(),
      .residual = options.has_residual ? dense.operand(options.residual_position()) : ir::Operand(),
      .activation = options.activation,
      .alpha = options.alpha,
      .name = dense.name()};
}

std::optional<DenseLayer> DenseLayer::before(const ir::Value& value, const ir::Node& reader) {
  const ir::Node* dense = sole_producer(value, "Dense", reader);
  return dense != nullptr ? std::optional(of(*dense)) : std::nullopt;
}

std::optional<DenseLayer> DenseLayer::linear_before(const ir::Value& value,
                                                    const ir::Node& reader) {
  const std::optional<DenseLayer> layer = before(value, reader);
  return layer && layer->is_linear() ? layer : std::nullopt;
}

bool DenseLayer::replace(ir::Node& root, Rewriter& rewriter) const {
  ir::Operands operands{x, w};
  for (const ir::Operand& term : {bias, addend, scale, residual}) {
    if (term) operands.push_back(term);
  }
  const ops::DenseOptions options{.has_bias = static_cast<bool>(bias),
                                  .has_addend = static_cast<bool>(addend),
                                  .has_scale = static_cast<bool>(scale),
                                  .has_residual = static_cast<bool>(residual),
                                  .activation = activation,
                                  .alpha = alpha};
  // Errors are about the product's operands, so they name the product.
  rewriter.set_name(name);
  Rewriter::replace(root.output(), rewriter.op("Dense", operands, options.to_attrs()));
  return true;
}

}  // namespace fuseline::passes

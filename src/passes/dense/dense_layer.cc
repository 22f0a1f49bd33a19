#include "passes/dense/dense_layer.h"

#include "passes/match/readers.h"

namespace fuseline::passes {

DenseLayer DenseLayer::of(const ir::Node& dense) {
  const auto options = ops::DenseOptions::of(dense.attrs());
  const bool is_quantized = dense.is("QuantizedDense"_op);
  const ops::DensePositions at =
      is_quantized ? options.positions(ops::kFirstQuantizedTerm) : options.positions();
  ops::AttrReader attrs(dense.attrs());
  return {.x = dense.operand("x"_in),
          .w = dense.operand("w"_in),
          .bias = dense.operand_if_any(at.bias),
          .addend = dense.operand_if_any(at.addend),
          .scale = dense.operand_if_any(at.scale),
          .residual = dense.operand_if_any(at.residual),
          .activation = options.activation,
          .alpha = options.alpha,
          .name = dense.name(),
          .w_scales = is_quantized ? dense.operand("w_scales"_in) : ir::Operand(),
          .quantizer = ops::read_abs_max(attrs),
          .near_miss =
              dense.notes_if_any() != nullptr ? dense.notes_if_any()->near_miss : std::nullopt};
}

std::optional<DenseLayer> DenseLayer::before(const ir::Value& value, const ir::Node& reader) {
  const ir::Node* dense = sole_producer(value, reader);
  if (dense == nullptr || !is_dense_layer(*dense)) return std::nullopt;
  return of(*dense);
}

std::optional<DenseLayer> DenseLayer::linear_before(const ir::Value& value,
                                                    const ir::Node& reader) {
  const std::optional<DenseLayer> layer = before(value, reader);
  return layer && layer->is_linear() ? layer : std::nullopt;
}

bool DenseLayer::replace(ir::Node& root, Rewriter& rewriter) const {
  ir::Operands operands{x, w};
  for (const ir::Operand& term : {w_scales, bias, addend, scale, residual}) {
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
  const ir::Attrs attrs = options.to_attrs();
  ir::Node& dense =
      w_scales ? rewriter.node("QuantizedDense"_op, operands, ops::with_abs_max(attrs, quantizer))
               : rewriter.node("Dense"_op, operands, attrs);
  if (near_miss) dense.notes().near_miss = near_miss;
  Rewriter::replace(root.output(), dense.output());
  return true;
}

}  // namespace fuseline::passes

#pragma once

#include <optional>

#include "ops/linalg/quantized_dense.h"
#include "passes/rewriter.h"

namespace fuseline::passes {

inline bool is_dense_layer(const ir::Node& node) {
  return node.is_any({"Dense"_op, "QuantizedDense"_op});
}

// A Dense or QuantizedDense node taken apart, for a rule to change and build again.
struct DenseLayer {
  ir::Operand x;
  ir::Operand w;
  // These four may be null.
  ir::Operand bias;
  ir::Operand addend;
  ir::Operand scale;
  ir::Operand residual;
  kernels::Activation activation = kernels::Activation::kLinear;
  float alpha = ops::DenseOptions().alpha;
  std::string_view name;
  // Null unless it is a QuantizedDense, which takes no addend.
  ir::Operand w_scales{};
  kernels::AbsMax quantizer{};
  // Why an earlier pass declined the product.
  std::optional<NearMiss> near_miss{};

  static DenseLayer of(const ir::Node& dense);
  // The layer that makes `value`, if `reader` alone reads it.
  static std::optional<DenseLayer> before(const ir::Value& value, const ir::Node& reader);
  // The same, if it is_linear().
  static std::optional<DenseLayer> linear_before(const ir::Value& value, const ir::Node& reader);

  // Whether its result is the sum that an activation would take.
  bool is_linear() const { return activation == kernels::Activation::kLinear && !residual; }

  // Puts the layer in the place of `root`. Returns true, for a rule to return in turn.
  bool replace(ir::Node& root, Rewriter& rewriter) const;
};

}  // namespace fuseline::passes

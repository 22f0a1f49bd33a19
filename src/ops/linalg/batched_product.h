#pragma once

#include "ops/linalg/product_operand.h"

namespace fuseline::ops {

// Matrices that lie in a tensor, at any strides.
struct Matrices {
  const Tensor& tensor;
  MatrixStack stack;
};

// The batch of a product: those of its operands, broadcast.
Shape broadcast_batch(const Matrices& a, const Matrices& b);

// Writes the products of a and b, whose inner sizes agree, to `places`. Those have the broadcast
// batch and cover `c`, which has a's dtype. b may be packed in `weights`.
void multiply_stacks(const Context& context, const Matrices& a, const Matrices& b,
                     const ProductOperand& weights, const MatrixStack& places, Tensor& c);

struct Transposes {
  bool a = false;
  bool b = false;
};

// The products of the matrices on the last two axes, with the axes before them broadcast. a and b
// have one numeric dtype and a rank of 2 or more.
Tensor batched_product(const Context& context, const Tensor& a, const Tensor& b,
                       Transposes transposes = {}, const ProductOperand& weights = {});

}  // namespace fuseline::ops

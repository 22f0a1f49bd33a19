#pragma once

#include "graph/graph.h"

// MatMul, BatchMatMul and BatchMatMulV2, which have different names for the same attributes.
namespace fuseline::passes {

bool is_matmul(const ir::Node& node);

// Of one of those: whether it transposes its first operand, and its second.
bool transposes_a(const ir::Node& product);
bool transposes_b(const ir::Node& product);
// Its attributes, with the second of those changed.
ir::Attrs with_transposed_b(const ir::Node& product, bool is_transposed);

// Whether it is a MatMul that transposes neither. It may be null.
bool is_plain_matmul(const ir::Node* node);

// A copy of a matrix of weights, the other way round.
Tensor transposed(const Tensor& matrix);

}  // namespace fuseline::passes

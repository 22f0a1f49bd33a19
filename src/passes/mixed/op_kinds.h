#pragma once

#include "graph/graph.h"

// What a rounding error in an op's operands does to its results.
namespace fuseline::passes::mixed {

constexpr bool is_half(DType dtype) {
  return dtype == DType::kFloat16 || dtype == DType::kBFloat16;
}
inline bool is_half(const ir::Value* value) { return is_half(value->type().dtype); }
inline bool is_variant(const ir::Value* value) { return value->type().dtype == DType::kVariant; }

// It sums in an order of its own, so no two runtimes agree on its last digits.
bool is_product(const ir::Node& node);
bool is_list_op(const ir::Node& node);
// Whether a rounding error stays one. Not so if the op compares, prints or counts, or is unknown.
bool is_smooth(const ir::Node& node);

// Whether a node with no float results needs only the shape of this operand.
bool reads_shape_of(const ir::Node& node, int operand);

}  // namespace fuseline::passes::mixed

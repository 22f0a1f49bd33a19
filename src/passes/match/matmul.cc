#include "passes/match/matmul.h"

#include "ops/invoke.h"

namespace fuseline::passes {
namespace {

const char* flag_of_b(const ir::Node& product) {
  return product.is("MatMul"_op) ? "transpose_b" : "adj_y";
}

}  // namespace

bool is_matmul(const ir::Node& node) {
  return node.is_any({"MatMul"_op, "BatchMatMul"_op, "BatchMatMulV2"_op});
}

bool transposes_a(const ir::Node& product) {
  return product.attrs().get<bool>(product.is("MatMul"_op) ? "transpose_a" : "adj_x");
}

bool transposes_b(const ir::Node& product) { return product.attrs().get<bool>(flag_of_b(product)); }

ir::Attrs with_transposed_b(const ir::Node& product, bool is_transposed) {
  return product.attrs().with(flag_of_b(product), is_transposed);
}

bool is_plain_matmul(const ir::Node* node) {
  return node != nullptr && node->is("MatMul"_op) && !transposes_a(*node) && !transposes_b(*node);
}

Tensor transposed(const Tensor& matrix) {
  Context context;
  return ops::invoke("Transpose"_op, context, {matrix, Tensor::vector({1, 0})})[0];
}

}  // namespace fuseline::passes

#include "ops/invoke.h"
#include "ops/linalg/dense.h"
#include "passes/dense/dense_passes.h"
#include "passes/rewriter.h"

namespace fuseline::passes {
namespace {

bool holds_embeddings(const ir::Value& value) {
  return value.node() != nullptr && value.node()->is_any({"EmbeddingBag"_op, "EmbeddingBagGroup"_op,
                                                          "EmbeddingLookup"_op, "GatherV2"_op});
}

// Whether `constant` has a row for each position of `items`, and their sum has the items' shape.
bool encodes_positions(const Tensor& constant, const ir::Type& items) {
  if (constant.rank() < 2 || constant.rank() > items.rank()) return false;
  for (int axis = -constant.rank(); axis < 0; ++axis) {
    const std::int64_t size = constant.dim(constant.rank() + axis);
    if (!items.dim(axis).is(size) && (size != 1 || axis == -1)) return false;
  }
  return constant.size() > constant.shape().back();
}

bool multiply_positions_at_load(ir::Node& dense, Rewriter& rewriter) {
  const ir::Node* sum = dense.input()->made_by("AddV2"_op);
  const Tensor* weights = dense.operand(1)->constant();
  ops::DenseOptions options = ops::DenseOptions::of(dense.attrs());
  if (sum == nullptr || weights == nullptr || weights->rank() != 2 || options.has_addend ||
      options.has_scale) {
    return false;
  }
  const int side = sum->operand(0)->constant() != nullptr ? 0 : 1;
  const Tensor* positions = sum->operand(side)->constant();
  const ir::Operand items = sum->operand(1 - side);
  if (positions == nullptr || !holds_embeddings(*items.value) ||
      !encodes_positions(*positions, items->type()) ||
      positions->shape().back() != weights->dim(0)) {
    return false;
  }

  Context context;
  const Tensor terms = ops::invoke("BatchMatMulV2"_op, context, {*positions, *weights})[0];
  options.has_addend = true;
  ir::Operands operands = dense.operands();
  operands[0] = items;
  operands.insert(operands.begin() + options.positions().addend, rewriter.constant(terms));
  Rewriter::rebuild(dense, operands, options.to_attrs());
  return true;
}

}  // namespace

bool take_out_position_terms(ir::Graph& graph) {
  static constexpr Rule kRules[] = {{"Dense"_op, multiply_positions_at_load}};
  return apply_rules(graph, kRules);
}

}  // namespace fuseline::passes

#include "passes/simplify/transposed_weights.h"

#include <algorithm>

#include "passes/match/matmul.h"

namespace fuseline::passes::simplify {

bool leave_transposing_to_products(ir::Node& transpose, Rewriter& /*rewriter*/) {
  const ir::Operand matrix = transpose.input();
  const ir::Type& order = transpose.operand("perm"_in)->type();
  if (matrix->constant() == nullptr || matrix->type().rank() != 2 ||
      matrix->constant()->size() <= kLargestTransposed || order.rank() != 1 ||
      order.ints() != ops::Ints{1, 0}) {
    return false;
  }
  const std::vector uses(transpose.output()->uses().begin(), transpose.output()->uses().end());
  // A recurrent layer fuses only with its weights the usual way round.
  const auto is_right_factor = [](ir::Use use) {
    return use.index == 1 && use.node->parent()->owner() == nullptr && is_matmul(*use.node);
  };
  if (uses.empty() || !std::ranges::all_of(uses, is_right_factor)) return false;
  for (const ir::Use use : uses) {
    ir::Node& product = *use.node;
    const ir::Attrs attrs = with_transposed_b(product, !transposes_b(product));
    Rewriter::replace(product.output(),
                      Rewriter(product).op(product.op(), {product.operand(0), matrix}, attrs));
  }
  return true;
}

}  // namespace fuseline::passes::simplify

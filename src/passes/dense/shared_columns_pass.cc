#include "kernels/shared_columns.h"
#include "passes/dense/dense_layer.h"
#include "passes/dense/dense_passes.h"
#include "passes/rewriter.h"

namespace fuseline::passes {
namespace {

bool look_for_shared_columns(ir::Node& root, Rewriter& /*rewriter*/) {
  const DenseLayer layer = DenseLayer::of(root);
  const ir::Type& w = layer.w->type();
  // Each column that a dense layer makes depends on all that it reads.
  if (root.attrs().get<bool>("shares_columns") || root.parent()->owner() != nullptr ||
      root.input()->made_by("Dense"_op) != nullptr || !w.static_shape() || w.rank() != 2 ||
      !kernels::may_share_columns(w.dim(0).value(), w.dim(1).value())) {
    return false;
  }
  Rewriter::rebuild(root, root.operands(), root.attrs().with("shares_columns", true));
  return true;
}

}  // namespace

bool share_columns_of_products(ir::Graph& graph) {
  static constexpr Rule kRules[] = {{"Dense"_op, look_for_shared_columns}};
  return apply_rules(graph, kRules);
}

}  // namespace fuseline::passes

#include "ops/operand_checks.h"
#include "passes/match/readers.h"
#include "passes/products/interaction_rules.h"
#include "passes/products/product_passes.h"

namespace fuseline::passes {
namespace {

// Longer sums keep more digits when they are added pairwise, as Sum does.
constexpr std::int64_t kLongestSumOfProducts = 1024;

// Whether the op reads both factors where they lie, as long as their batches are equal.
bool suits_sum_of_products(const ir::Type& a, const ir::Type& b, int summed) {
  const ir::Dim length = a.dim(summed);
  // An axis of unknown length may be padded, which the batching proof follows through Mul and Sum.
  if (a.rank() != b.rank() || !length.is_known() || length.value() > kLongestSumOfProducts ||
      a.dim(0).is(1) != b.dim(0).is(1)) {
    return false;
  }
  bool are_alike = true;
  bool has_row_weights = true;
  for (int axis = 1; axis < a.rank(); ++axis) {
    const bool agree = provably_equal(a.dim(axis), b.dim(axis));
    are_alike &= agree;
    has_row_weights &= axis <= summed ? agree : b.dim(axis).is(1);
  }
  return are_alike || has_row_weights;
}

// The squares of a factorisation machine, a gate's mixture of experts, or the dot of two towers.
bool fuse_sum_of_products(ir::Node& sum, Rewriter& rewriter) {
  const ir::Value& terms = *sum.input().value;
  const ir::Node* product = sole_producer(terms, "Mul"_op, sum);
  if (product == nullptr) product = sole_producer(terms, "Square"_op, sum);
  const std::optional<int> axis = ops::known_axis(
      sum.operand("reduction_indices"_in)->type().single_int(), terms.type().rank());
  if (product == nullptr || terms.type().dtype != DType::kFloat32 || axis.value_or(0) == 0) {
    return false;
  }
  ir::Operands factors{product->operands().front(), product->operands().back()};
  if (!suits_sum_of_products(factors[0]->type(), factors[1]->type(), *axis)) {
    std::swap(factors[0], factors[1]);
    if (!suits_sum_of_products(factors[0]->type(), factors[1]->type(), *axis)) return false;
  }
  rewriter.set_name(product->name());
  Rewriter::replace(sum.output(),
                    rewriter.op("SumOfProducts"_op, factors, sum.attrs().with("axis", *axis)));
  return true;
}

}  // namespace

bool fuse_interactions(ir::Graph& graph) {
  static constexpr Rule kRules[] = {{"GatherV2"_op, fuse_gathered_dots},
                                    {"Reshape"_op, fuse_masked_dots},
                                    {"ConcatV2"_op, fuse_bilinear_pairs},
                                    {"Sum"_op, fuse_sum_of_products}};
  return apply_rules(graph, kRules);
}

}  // namespace fuseline::passes

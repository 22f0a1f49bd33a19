#include <algorithm>

#include "ops/interactions/field_pairs.h"
#include "passes/match/readers.h"
#include "passes/products/interaction_rules.h"

namespace fuseline::passes {
namespace {

// Wider products are not held back by the number of their ops, and a copy of their weights would
// stay beside the original.
constexpr std::int64_t kWidestBilinearField = 64;

struct BilinearTerm {
  ir::Operand left;
  const Tensor* w;
  ir::Operand right;
};

bool is_field(const ir::Type& type, int rank, std::int64_t width) {
  return type.rank() == rank && type.dim(-1).is(width) && (rank == 2 || type.dim(1).is(1));
}

std::optional<BilinearTerm> as_bilinear_term(const ir::Value& part, const ir::Node& concat,
                                             int rank, std::int64_t width) {
  const ir::Node* product = sole_producer(part, "Mul"_op, concat);
  for (int side = 0; product != nullptr && side < 2; ++side) {
    const ir::Node* dense = sole_producer(*product->operand(side).value, "Dense"_op, *product);
    if (dense == nullptr || dense->operand_count() != 2 ||
        dense->attrs().get<std::string>("activation") != "linear") {
      continue;
    }
    const BilinearTerm term{dense->operand("x"_in), dense->operand("w"_in)->constant(),
                            product->operand(1 - side)};
    if (term.w != nullptr && term.w->shape() == Shape{width, width} &&
        is_field(term.left->type(), rank, width) && is_field(term.right->type(), rank, width)) {
      return term;
    }
  }
  return std::nullopt;
}

}  // namespace

bool fuse_bilinear_pairs(ir::Node& concat, Rewriter& rewriter) {
  const std::span<const ir::Operand> parts = concat.operands("values"_in);
  const std::int64_t axis = concat.operand("axis"_in)->type().single_int().value_or(0);
  if (parts.size() < 3) return false;
  const int rank = parts[0]->type().rank();
  const ir::Dim width = parts[0]->type().dim(-1);
  if (rank > 3 || axis < 1 || axis >= rank || !width.is_known() || width.value() < 1 ||
      width.value() > kWidestBilinearField) {
    return false;
  }

  ir::Operands fields;
  const auto number_of = [&](const ir::Operand& field) {
    const std::int64_t number = std::ranges::find(fields, field) - fields.begin();
    if (number == std::ssize(fields)) fields.push_back(field);
    return number;
  };
  ops::FieldPairs pairs;
  std::vector<float> weights;
  for (const ir::Operand& part : parts) {
    const std::optional<BilinearTerm> term =
        as_bilinear_term(*part.value, concat, rank, width.value());
    if (!term) return false;
    pairs.left.push_back(number_of(term->left));
    pairs.right.push_back(number_of(term->right));
    const std::span<const float> w = term->w->data<float>();
    weights.insert(weights.end(), w.begin(), w.end());
  }
  fields.insert(fields.begin(), rewriter.constant(Tensor::from<float>(
                                    weights, {pairs.count(), width.value(), width.value()})));
  Rewriter::replace(concat.output(),
                    rewriter.op("BilinearPairs"_op, fields, pairs.to_attrs().with("axis", axis)));
  return true;
}

}  // namespace fuseline::passes

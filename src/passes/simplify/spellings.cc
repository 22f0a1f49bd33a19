// One spelling for each op that has had several.

#include <array>

#include "core/tensor_values.h"
#include "ops/operand_checks.h"
#include "passes/simplify/rule_groups.h"

namespace fuseline::passes::simplify {
namespace {

bool respell_gather(ir::Node& node, Rewriter& rewriter) {
  const std::int64_t batch_dims = node.attrs().get<std::int64_t>("batch_dims");
  if (batch_dims < 0) return false;
  return become(node, rewriter.op("GatherV2"_op,
                                  {node.operand("params"_in), node.operand("indices"_in),
                                   rewriter.int_scalar(batch_dims)},
                                  node.attrs()));
}

bool respell_concat(ir::Node& node, Rewriter& rewriter) {
  const std::span<const ir::Operand> values = node.operands("values"_in);
  ir::Operands operands(values.begin(), values.end());
  operands.push_back(node.operand("concat_dim"_in));
  return become(node, rewriter.op("ConcatV2"_op, operands));
}

bool respell_reverse(ir::Node& node, Rewriter& rewriter) {
  const Tensor* flags = node.operand("dims"_in)->constant();
  if (flags == nullptr || flags->dtype() != DType::kBool ||
      flags->shape() != Shape{node.input()->type().rank()}) {
    return false;
  }
  ops::Ints axes;
  for (std::int64_t axis = 0; axis < flags->size(); ++axis) {
    if (flags->data<bool>()[axis]) axes.push_back(axis);
  }
  return become(node, rewriter.op("ReverseV2"_op, {node.input(), rewriter.int_vector(axes)}));
}

bool respell_real_adjoint(ir::Node& node, Rewriter& rewriter) {
  if (is_complex(node.input()->type().dtype)) return false;
  return become(node, rewriter.op("Transpose"_op, {node.input(), node.operand("perm"_in)}));
}

bool respell_shapes(ir::Node& node, Rewriter& rewriter) {
  ir::Operands shapes;
  for (const ir::Operand& operand : node.operands()) {
    shapes.emplace_back(rewriter.op("Shape"_op, {operand}, node.attrs()));
  }
  Rewriter::replace(node, shapes);
  return true;
}

bool count_from_front(ir::Node& node, Rewriter& rewriter, ops::OperandName axis_operand, int rank) {
  const Tensor* axis = node.operand(axis_operand)->constant();
  if (axis == nullptr || axis->rank() != 0 || !is_integer(axis->dtype())) return false;
  if (to_int(*axis) >= 0 || !ops::known_axis(to_int(*axis), rank)) return false;
  node.set_operand(axis_operand, rewriter.int_scalar(to_int(*axis) + rank, axis->dtype()));
  return true;
}

bool count_concat_axis(ir::Node& node, Rewriter& rewriter) {
  return count_from_front(node, rewriter, "axis"_in, node.output()->type().rank());
}

bool count_new_axis(ir::Node& node, Rewriter& rewriter) {
  return count_from_front(node, rewriter, "dim"_in, node.output()->type().rank());
}

bool count_gather_axis(ir::Node& node, Rewriter& rewriter) {
  return count_from_front(node, rewriter, "axis"_in, node.operand("params"_in)->type().rank());
}

bool count_split_axis(ir::Node& node, Rewriter& rewriter) {
  return count_from_front(node, rewriter, "split_dim"_in, node.operand("value"_in)->type().rank());
}

constexpr std::array kSpellingsRules{
    Rule{"Gather"_op, respell_gather},      Rule{"Concat"_op, respell_concat},
    Rule{"Reverse"_op, respell_reverse},    Rule{"ShapeN"_op, respell_shapes},
    Rule{"ConcatV2"_op, count_concat_axis}, Rule{"ExpandDims"_op, count_new_axis},
    Rule{"GatherV2"_op, count_gather_axis}, Rule{"Split"_op, count_split_axis},
    Rule{"SplitV"_op, count_split_axis},    Rule{"ConjugateTranspose"_op, respell_real_adjoint},
};

}  // namespace

std::span<const Rule> spelling_rules() { return kSpellingsRules; }

}  // namespace fuseline::passes::simplify

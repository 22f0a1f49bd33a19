#include "import/complex_lowering.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

namespace fuseline::importer {
namespace {

bool is_complex_operand(const ir::Operand& operand) { return is_complex(operand->type().dtype); }

ir::Value* same_op_of(const Lowering& in, const ir::Operands& operands) {
  return in.builder.op(ops::op_named(in.node.op), operands, in.attrs);
}

std::vector<ir::Value*> sum_each_part(const Lowering& in) {
  const auto of_parts = [&](ops::OpId part) {
    ir::Operands operands = in.operands;
    for (ir::Operand& operand : operands) {
      if (is_complex_operand(operand)) operand = in.builder.op(part, {operand});
    }
    return same_op_of(in, operands);
  };
  return {in.builder.op("Complex"_op, {of_parts("Real"_op), of_parts("Imag"_op)})};
}

std::vector<ir::Value*> multiply_parts(const Lowering& in) {
  const ir::Builder& builder = in.builder;
  const auto parts_of = [&](ir::Operand z, std::string_view is_adjoint) {
    if (in.node.bool_attr(is_adjoint)) z = builder.op("Conj"_op, {z});
    return std::pair(builder.op("Real"_op, {z}), builder.op("Imag"_op, {z}));
  };
  const auto [a, b] = parts_of(in.operands[0], "adj_x");
  const auto [c, d] = parts_of(in.operands[1], "adj_y");
  ir::Value* real = builder.op("Sub"_op, {same_op_of(in, {a, c}), same_op_of(in, {b, d})});
  ir::Value* imaginary = builder.op("AddV2"_op, {same_op_of(in, {a, d}), same_op_of(in, {b, c})});
  return {builder.op("Complex"_op, {real, imaginary})};
}

}  // namespace

LowerFunction find_complex_lowering(std::string_view op, const ir::Operands& operands) {
  const std::int64_t count = std::ranges::count_if(operands, is_complex_operand);
  const auto is_any = [op](std::initializer_list<std::string_view> ops) {
    return std::ranges::count(ops, op) > 0;
  };
  if (count == 2 && operands.size() == 2 &&
      is_any({"MatMul", "BatchMatMul", "BatchMatMulV2", "Einsum"})) {
    return multiply_parts;
  }
  const bool is_sum =
      count == 1 && is_any({"Cumsum", "Einsum", "ScatterNd", "SegmentSum", "UnsortedSegmentSum"});
  return is_sum ? sum_each_part : nullptr;
}

}  // namespace fuseline::importer

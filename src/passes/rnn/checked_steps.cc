#include "passes/rnn/checked_steps.h"

#include "passes/loops/columns.h"

namespace fuseline::passes {

ir::Value* checked_steps(const ir::Builder& builder, ir::Operand steps, ir::Operand x,
                         int time_axis) {
  const auto widened = [&builder](ir::Operand value) {
    return builder.op("Cast"_op, {value}, {{"DstT", DType::kInt64}});
  };
  ir::Value* wide = widened(steps);
  ir::Value* fits =
      builder.op("LogicalAnd"_op,
                 {builder.op("GreaterEqual"_op, {wide, builder.int_scalar(0, DType::kInt64)}),
                  builder.op("LessEqual"_op, {wide, widened(sizes_of(builder, x, {time_axis}))})});
  const Tensor message =
      Tensor::scalar<std::string_view>("expected lengths that are within the sequence, found");
  builder.node("Assert"_op, {builder.op("All"_op, {fits, builder.int_scalar(0)}),
                             builder.constant(message), wide});
  return wide;
}

}  // namespace fuseline::passes

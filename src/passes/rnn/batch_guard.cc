#include "passes/rnn/batch_guard.h"

namespace fuseline::passes {
namespace {

ir::Value* batch_of(const ir::Builder& builder, ir::Operand tensor) {
  const int axis = tensor->type().rank() == 2 ? 0 : 1;
  return builder.op("GatherV2"_op, {builder.op("Shape"_op, {tensor}), builder.int_scalar(axis),
                                    builder.int_scalar(0)});
}

}  // namespace

void expect_same_batch(const ir::Builder& builder, ir::Operand tensor, ir::Operand model,
                       Broadcast broadcast) {
  if (provably_equal(tensor->type().dim(-2), model->type().dim(-2))) return;
  ir::Value* found = batch_of(builder, tensor);
  ir::Value* wanted = batch_of(builder, model);
  ir::Value* fits = builder.op("Equal"_op, {found, wanted});
  if (broadcast == Broadcast::kAllowed) {
    fits =
        builder.op("LogicalOr"_op, {fits, builder.op("Equal"_op, {found, builder.int_scalar(1)})});
  }
  const auto text = [&builder](std::string_view words) {
    return builder.constant(Tensor::scalar(words));
  };
  builder.node("Assert"_op, {fits, text("expected a batch of"), wanted, text("but found"), found});
}

}  // namespace fuseline::passes

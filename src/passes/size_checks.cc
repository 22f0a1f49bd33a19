#include "passes/size_checks.h"

namespace fuseline::passes {
namespace {

ir::Value* size_along(const ir::Builder& builder, ir::Operand tensor, int axis) {
  return builder.op("GatherV2"_op, {builder.op("Shape"_op, {tensor}), builder.int_scalar(axis),
                                    builder.int_scalar(0)});
}

ir::Value* batch_of(const ir::Builder& builder, ir::Operand tensor) {
  return size_along(builder, tensor, tensor->type().rank() == 2 ? 0 : 1);
}

void assert_size(const ir::Builder& builder, ir::Value* found, ir::Value* wanted,
                 Broadcast broadcast, std::string_view expectation) {
  ir::Value* fits = builder.op("Equal"_op, {found, wanted});
  if (broadcast == Broadcast::kAllowed) {
    fits =
        builder.op("LogicalOr"_op, {fits, builder.op("Equal"_op, {found, builder.int_scalar(1)})});
  }
  const auto text = [&builder](std::string_view words) {
    return builder.constant(Tensor::scalar(words));
  };
  builder.node("Assert"_op, {fits, text(expectation), wanted, text("but found"), found});
}

}  // namespace

void expect_same_batch(const ir::Builder& builder, ir::Operand tensor, ir::Operand model,
                       Broadcast broadcast) {
  if (provably_equal(tensor->type().dim(-2), model->type().dim(-2))) return;
  ir::Value* found = batch_of(builder, tensor);
  assert_size(builder, found, batch_of(builder, model), broadcast, "expected a batch of");
}

void expect_same_size(const ir::Builder& builder, ir::Operand tensor, ir::Operand model, int axis) {
  if (provably_equal(tensor->type().dim(axis), model->type().dim(axis))) return;
  ir::Value* found = size_along(builder, tensor, axis);
  assert_size(builder, found, size_along(builder, model, axis), Broadcast::kRefused,
              axis == 0 ? "expected a batch of" : "expected joined inputs with a length of");
}

}  // namespace fuseline::passes

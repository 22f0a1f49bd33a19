#include "ops/invoke.h"

#include <absl/container/fixed_array.h>

namespace fuseline::ops {
namespace {

class ListedTypes final : public OperandTypes {
 public:
  explicit ListedTypes(const Types& types) : types_(types) {}

  int size() const override { return static_cast<int>(types_.size()); }
  const Type& operator[](int index) const override {
    FL_CHECK(index >= 0 && index < size(), "expected at least {} inputs, found {}", index + 1,
             size());
    return types_[index];
  }

 private:
  const Types& types_;
};

}  // namespace

void invoke(const OpInstance& instance, Context& context, std::span<const Tensor> inputs,
            std::span<Tensor> outputs) {
  absl::FixedArray<Tensor*> slots(inputs.size());
  absl::FixedArray<Call::Input> positions(inputs.size());
  for (std::uint32_t i = 0; i < inputs.size(); ++i) {
    slots[i] = const_cast<Tensor*>(&inputs[i]);  // No input is a last use, so none is written.
    positions[i] = {.slot = i, .is_last_use = 0};
  }
  Call call(
      context,
      {.slots = slots.data(), .inputs = {positions.data(), positions.size()}, .outputs = outputs});
  instance.op->run(call);
}

std::vector<Tensor> invoke(OpId op, Context& context, const std::vector<Tensor>& inputs,
                           const Attrs& attrs) {
  const OpInstance instance = instantiate(op, attrs);
  Types types;
  types.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    types.emplace_back(input.dtype(), Dims(input.shape().begin(), input.shape().end()));
  }
  std::vector<Tensor> outputs(infer(instance, types).size());
  invoke(instance, context, inputs, outputs);
  return outputs;
}

Types infer(const OpInstance& instance, const Types& inputs) {
  instance.spec->traits.operands.check_count(static_cast<int>(inputs.size()));
  return instance.op->infer(ListedTypes(inputs));
}

}  // namespace fuseline::ops

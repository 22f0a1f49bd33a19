// EinsumDense. The shapes of its weights say all that `output_shape` and `bias_axes` do.
#include "core/check.h"
#include "keras/layers/activation.h"
#include "keras/quantization.h"
#include "keras/table.h"

namespace fuseline::keras {
namespace {

WeightSpecs einsum_dense_weights(const Config& config, const Release& /*release*/) {
  return kernel_weights(config, config.has("bias_axes"));
}

Ints any_shape_for(const Call& call, std::string_view name) {
  const Tensor stored = call.find_weight(name);
  return Ints(stored.defined() ? stored.rank() : 0, -1);
}

Outputs einsum_dense(const Call& call) {
  const Config& config = call.config();
  config.ignore({"output_shape", "bias_axes", "lora_rank", "lora_alpha"});
  Value* y = times_kernel(call, config.text("equation"), call.float_input().value, "kernel",
                          any_shape_for(call, "kernel"));
  if (config.has("bias_axes")) y = call.add(y, call.weight("bias", any_shape_for(call, "bias")));
  return {activate(call, config.get("activation"), y)};
}

}  // namespace

Family einsum_layers() { return {"Einsum", {{"EinsumDense", einsum_dense, einsum_dense_weights}}}; }

}  // namespace fuseline::keras

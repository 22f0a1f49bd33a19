// Dense, Embedding and Masking.
#include "keras/layers/activation.h"
#include "keras/quantization.h"
#include "keras/table.h"

namespace fuseline::keras {
namespace {

WeightSpecs dense_weights(const Config& config, const Release& /*release*/) {
  return kernel_weights(config, config.flag("use_bias", true));
}

Outputs dense(const Call& call) {
  const Config& config = call.config();
  config.ignore({"lora_rank", "lora_alpha"});  // The file has the merged kernel.
  const auto [x, mask] = call.float_input();
  const std::int64_t units = config.size("units");
  const Ints shape{size_or_unknown(x, -1), units};
  Value* y = is_quantized(config) ? times_kernel(call, "...a,ab->...b", x, "kernel", shape)
                                  : call.project(x, call.weight("kernel", shape));
  if (config.flag("use_bias", true)) y = call.op("BiasAdd"_op, {y, call.weight("bias", {units})});
  return {{activate(call, config.get("activation"), y), mask}};
}

WeightSpecs embedding_weights(const Config& config, const Release& /*release*/) {
  return {{"embeddings"}, {"embeddings_scale", is_quantized(config)}};
}

// Up to Keras 3.2 each column has a scale, and from then on each row.
Value* dequantized_rows(const Call& call, Value* ids, const Ints& shape) {
  const auto gather = [&](Value* table) {
    return call.op("GatherV2"_op, {table, ids, call.int_scalar(0)});
  };
  const bool is_by_row = call.release().at_least(3, 3);
  Value* scales = call.weight("embeddings_scale", {shape[is_by_row ? 0 : 1]});
  Value* codes = call.cast(gather(int8_weight(call, "embeddings", shape)), call.dtype());
  return call.div(codes, is_by_row ? call.expand_dims(gather(scales), -1) : scales);
}

Outputs embedding(const Call& call) {
  const Config& config = call.config();
  config.ignore({"lora_rank", "lora_alpha", "dropout"});
  Value* given = call.input().value;
  Value* ids = dtype_of(given) == DType::kInt64 ? given : call.cast(given, DType::kInt32);
  const std::int64_t count = config.size("input_dim");
  const Ints shape{count, config.size("output_dim")};
  if (call.release().at_least(3)) {  // It counts a negative id from the end.
    Value* is_negative = call.op("Less"_op, {ids, call.scalar_like(0, ids)});
    ids = call.select(is_negative, call.add(ids, static_cast<double>(count)), ids);
  }
  Value* rows =
      is_quantized(config)
          ? dequantized_rows(call, ids, shape)
          : call.op("GatherV2"_op, {call.weight("embeddings", shape), ids, call.int_scalar(0)});
  if (!config.flag("mask_zero")) return {rows};
  return {{rows, call.op("NotEqual"_op, {given, call.scalar_like(0, given)})}};
}

Outputs masking(const Call& call) {
  Value* x = call.input().value;
  Value* padding = call.scalar_like(call.config().number("mask_value", 0), x);
  Value* mask = call.reduce("Any"_op, call.op("NotEqual"_op, {x, padding}), {-1});
  return {{call.select(call.expand_dims(mask, -1), x, call.scalar_like(0, x)), mask}};
}

}  // namespace

Family core_layers() {
  return {"Core",
          {{"Dense", dense, dense_weights},
           {"Embedding", embedding, embedding_weights},
           {"Masking", masking}}};
}

}  // namespace fuseline::keras

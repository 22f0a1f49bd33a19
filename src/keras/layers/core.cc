// Dense, Embedding and Masking.
#include "keras/layers/activation.h"
#include "keras/table.h"

namespace fuseline::keras {
namespace {

WeightSpecs dense_weights(const Config& config, const Release& /*release*/) {
  return {{"kernel"}, {"bias", config.flag("use_bias", true)}};
}

Outputs dense(const Call& call) {
  const Config& config = call.config();
  config.ignore({"lora_rank", "lora_alpha"});  // The file has the merged kernel.
  const auto [x, mask] = call.float_input();
  const std::int64_t units = config.size("units");
  Value* y = call.project(x, call.weight("kernel", {size_or_unknown(x, -1), units}));
  if (config.flag("use_bias", true)) y = call.op("BiasAdd"_op, {y, call.weight("bias", {units})});
  return {{activate(call, config.get("activation"), y), mask}};
}

WeightSpecs embedding_weights(const Config& /*config*/, const Release& /*release*/) {
  return {{"embeddings"}};
}

Outputs embedding(const Call& call) {
  const Config& config = call.config();
  config.ignore({"lora_rank", "lora_alpha", "dropout"});
  Value* given = call.input().value;
  Value* ids = dtype_of(given) == DType::kInt64 ? given : call.cast(given, DType::kInt32);
  const std::int64_t count = config.size("input_dim");
  Value* table = call.weight("embeddings", {count, config.size("output_dim")});
  if (call.release().at_least(3)) {  // It counts a negative id from the end.
    Value* is_negative = call.op("Less"_op, {ids, call.scalar_like(0, ids)});
    ids = call.select(is_negative, call.add(ids, static_cast<double>(count)), ids);
  }
  Value* rows = call.op("GatherV2"_op, {table, ids, call.int_scalar(0)});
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

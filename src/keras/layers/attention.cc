// Attention layers, spelled as ScopeAttentionPass fuses them.
#include <cmath>

#include "core/check.h"
#include "keras/layers/axes.h"
#include "keras/layers/products.h"
#include "keras/layers/softmax.h"
#include "keras/quantization.h"
#include "keras/tracer.h"

namespace fuseline::keras {
namespace {

// Either may be null.
Value* both_masks(const Call& call, Value* a, Value* b) {
  if (a == nullptr || b == nullptr) return a != nullptr ? a : b;
  return call.op("LogicalAnd"_op, {call.cast(a, DType::kBool), call.cast(b, DType::kBool)});
}

// How far each key lies behind each query, as [1, queries, keys].
Value* key_lags(const Call& call, Value* query, Value* key, int axis) {
  const auto positions = [&](Value* x) {
    return call.op("Range"_op, {call.int_scalar(0), call.size(x, axis), call.int_scalar(1)});
  };
  return call.expand_dims(call.sub(call.expand_dims(positions(query), 1), positions(key)), 0);
}

Value* causal_mask(const Call& call, Value* query, Value* key, int axis) {
  return call.op("GreaterEqual"_op, {key_lags(call, query, key, axis), call.int_scalar(0)});
}

// Its rate, which is not applied.
double attention_dropout(const Call& call) {
  const double rate = call.config().number("dropout", 0);
  if (rate > 0 && call.training()) {
    fail(ErrorCode::kUnimplemented,
         "it is called with training=True, which switches its dropout on. Export the model as a "
         "SavedModel");
  }
  return rate;
}

// Attention and AdditiveAttention, which take a list: query, value and perhaps key.
using Scoring = Value* (*)(const Call& call, Value* query, Value* key);

Outputs attend_by(const Call& call, Scoring score) {
  attention_dropout(call);
  const std::vector<Masked> inputs = call.inputs();
  FL_CHECK(inputs.size() == 2 || inputs.size() == 3, "expected 2 or 3 inputs, found {}",
           inputs.size());
  const auto [query, query_mask] = inputs[0];
  const auto [value, value_mask] = inputs[1];
  Value* mask = value_mask != nullptr ? call.expand_dims(value_mask, -2) : nullptr;
  const bool is_always_causal = call.config().flag("causal");
  if (call.argument(4, "use_causal_mask").flag() || is_always_causal) {
    Value* causal = causal_mask(call, query, value, -2);
    mask = both_masks(call, mask, rank_of(query) == 2 ? call.squeeze(causal, 0) : causal);
  }
  const Hiding hiding = call.release().at_least(3, 16) ? Hiding::kClear : Hiding::kPenalty;
  Value* weights =
      masked_softmax(call, score(call, query, inputs.back().value), {-1}, mask, hiding);
  Value* y = call.op("BatchMatMulV2"_op, {weights, value});
  if (query_mask != nullptr) {
    y = call.select(call.expand_dims(query_mask, -1), y, call.scalar_like(0, y));
  }
  Outputs outputs{{y, call.release().passes_masks_of_lists() ? query_mask : nullptr}};
  if (call.argument(3, "return_attention_scores").flag()) outputs.emplace_back(weights);
  return outputs;
}

Value* all_pair_sums(const Call& call, Value* query, Value* key) {
  return call.add(call.expand_dims(query, -2), call.expand_dims(key, -3));
}

bool scores_by_concat(const Config& config) {
  return config.choice("score_mode", {"dot", "concat"}) == "concat";
}

WeightSpecs attention_weights(const Config& config, const Release& /*release*/) {
  return {{"scale", config.flag("use_scale")}, {"concat_score_weight", scores_by_concat(config)}};
}

Value* luong_scores(const Call& call, Value* query, Value* key) {
  const auto scaled = [&](Value* x) {
    return call.config().flag("use_scale") ? call.mul(x, call.weight("scale", {})) : x;
  };
  if (!scores_by_concat(call.config())) {
    return scaled(call.op("BatchMatMulV2"_op, {query, key}, {{"adj_y", true}}));
  }
  Value* terms = call.op("Tanh"_op, {scaled(all_pair_sums(call, query, key))});
  return call.mul(call.reduce("Sum"_op, terms, {-1}), call.weight("concat_score_weight", {}));
}

Outputs attention(const Call& call) { return attend_by(call, luong_scores); }

WeightSpecs additive_attention_weights(const Config& config, const Release& /*release*/) {
  return {{"scale", config.flag("use_scale", true)}};
}

Value* bahdanau_scores(const Call& call, Value* query, Value* key) {
  Value* terms = call.op("Tanh"_op, {all_pair_sums(call, query, key)});
  if (call.config().flag("use_scale", true)) terms = call.mul(terms, call.weight("scale", {-1}));
  return call.reduce("Sum"_op, terms, {-1});
}

Outputs additive_attention(const Call& call) { return attend_by(call, bahdanau_scores); }

// The layers with heads, which project their inputs and their result.
struct Heads {
  std::int64_t query_count;
  std::int64_t key_count;  // Each serves as many queries' heads.
  std::int64_t key_size;
  std::int64_t value_size;
  Ints output_shape{};  // Empty for the query's width.
  Ints axes{};          // Those attended over; empty for all between the batch and the features.
};

WeightSpecs projection_weights(const Config& config, const Release& /*release*/) {
  WeightSpecs weights;
  for (const std::string name : {"query", "key", "gate", "value", "output"}) {
    const bool is_present = name != "gate" || config.flag("use_gate");
    weights.push_back({name + "_dense/kernel", is_present});
    weights.push_back({name + "_dense/bias", is_present && config.flag("use_bias", true)});
    // The config does not say whether the projections are quantised.
    weights.push_back(
        {.name = name + "_dense/kernel_scale", .is_present = is_present, .is_in_h5 = false});
  }
  return weights;
}

// From the last `summed_rank` axes of `x` to `shape`.
Value* project_heads(const Call& call, const std::string& name, Value* x, int summed_rank,
                     const Ints& shape) {
  const Ints summed = axis_range(-summed_rank, 0);
  Ints kernel_shape;
  for (const std::int64_t axis : summed) kernel_shape.push_back(size_or_unknown(x, axis));
  kernel_shape.insert(kernel_shape.end(), shape.begin(), shape.end());
  const int row_axes = rank_of(x) - summed_rank;
  const std::string rows = axis_letters(0, row_axes);
  const std::string depth = axis_letters(row_axes, summed_rank);
  const std::string columns = axis_letters(rank_of(x), static_cast<int>(shape.size()));
  Value* y = times_kernel(call, fmt::format("{0}{1},{1}{2}->{0}{2}", rows, depth, columns), x,
                          name + "_dense/kernel", kernel_shape);
  if (!call.config().flag("use_bias", true)) return y;
  return call.add(y, call.weight(name + "_dense/bias", shape));
}

// A mask that is passed by name wins over the tensor's own. Keras reads neither before 2.10.
Masked attention_input(const Call& call, std::size_t position, const std::string& name) {
  const Datum& given = call.argument(position, name);
  if (given.is_none()) return {};
  const Datum& mask = call.argument(position + 3, name + "_mask");
  Masked input = given.tensor();
  if (!mask.is_none()) input.mask = call.cast(call.value_of(mask), DType::kBool);
  return {call.cast(input.value, call.dtype()),
          call.release().at_least(2, 10) ? input.mask : nullptr};
}

Value* mask_of_heads(const Call& call, const Masked& query, const Masked& value,
                     const Masked& key) {
  Value* mask = query.mask != nullptr ? call.expand_dims(query.mask, -1) : nullptr;
  for (Value* of_keys : {value.mask, key.mask != value.mask ? key.mask : nullptr}) {
    if (of_keys != nullptr) mask = both_masks(call, mask, call.expand_dims(of_keys, -2));
  }
  if (call.argument(9, "use_causal_mask").flag()) {
    mask = both_masks(call, mask, causal_mask(call, query.value, value.value, 1));
  }
  if (call.config().has("sliding_window")) {
    Value* distances = call.op("Abs"_op, {key_lags(call, query.value, value.value, 1)});
    Value* window = call.int_scalar(call.config().size("sliding_window"));
    mask = both_masks(call, mask, call.op("Less"_op, {distances, window}));
  }
  const Datum& given = call.argument(6, "attention_mask");
  return both_masks(call, given.is_none() ? nullptr : call.value_of(given), mask);
}

// The einsum letters of projected queries and keys, and of their scores.
struct HeadLetters {
  HeadLetters(int rank, const Ints& attended) : queries(axis_letters(0, rank)), keys(queries) {
    scores = queries.substr(0, rank - 1);
    std::string of_queries;
    std::string of_keys;
    for (const std::int64_t axis : attended) {
      keys[axis] = axis_letters(rank + static_cast<int>(axis), 1)[0];
      std::erase(scores, queries[axis]);
      of_queries += queries[axis];
      of_keys += keys[axis];
    }
    scores += of_queries + of_keys;
  }

  std::string queries;
  std::string keys;
  std::string scores;
};

Outputs attend_with_heads(const Call& call, const Heads& heads) {
  call.config().ignore({"query_shape", "key_shape", "value_shape", "flash_attention"});
  const Masked query = attention_input(call, 0, "query");
  const Masked value = attention_input(call, 1, "value");
  FL_CHECK(query.value != nullptr && value.value != nullptr, "expected a query and a value");
  Masked key = attention_input(call, 2, "key");
  if (key.value == nullptr) key = value;
  const int rank = rank_of(query.value);
  Ints axes = heads.axes.empty() ? axis_range(1, rank - 1) : heads.axes;
  for (std::int64_t& axis : axes) axis = axis_in(axis, rank);
  const int attended = static_cast<int>(axes.size());
  const HeadLetters letters(rank + 1, axes);
  const bool returns_scores = call.argument(7, "return_attention_scores").flag();

  const auto for_each_head = [&](const std::string& name, Value* x, std::int64_t size) {
    Value* y = project_heads(call, name, x, 1, {heads.key_count, size});
    return repeat_entries(call, y, axis_in(-2, rank_of(y)),
                          call.int_scalar(heads.query_count / heads.key_count));
  };
  Value* queries =
      project_heads(call, "query", query.value, 1, {heads.query_count, heads.key_size});
  Value* scores =
      call.op("Einsum"_op,
              {for_each_head("key", key.value, heads.key_size),
               call.mul(queries, 1 / std::sqrt(static_cast<double>(heads.key_size)))},
              {{"equation", letters.keys + "," + letters.queries + "->" + letters.scores}});

  Value* mask = mask_of_heads(call, query, value, key);
  while (mask != nullptr && rank_of(mask) < rank_of(scores)) {
    mask = call.expand_dims(mask, -2 * attended - 1);
  }
  // Where it can, Keras calls dot_product_attention, which hides scores in its own way.
  const bool is_plain = attention_dropout(call) == 0 && !returns_scores && rank == 3;
  const Hiding hiding =
      is_plain && call.release().at_least(3, 7) ? Hiding::kFill : softmax_hiding(call.release());
  Value* weights = masked_softmax(call, scores, axis_range(-attended, 0), mask, hiding);
  Value* y = call.op("Einsum"_op, {weights, for_each_head("value", value.value, heads.value_size)},
                     {{"equation", letters.scores + "," + letters.keys + "->" + letters.queries}});
  if (call.config().flag("use_gate")) {
    Value* gate =
        project_heads(call, "gate", query.value, 1, {heads.query_count, heads.value_size});
    y = call.mul(y, call.op("Sigmoid"_op, {gate}));
  }
  const Ints width{size_or_unknown(query.value, -1)};
  y = project_heads(call, "output", y, 2, heads.output_shape.empty() ? width : heads.output_shape);

  Value* own_mask = call.argument(0, "query").tensor().mask;
  Outputs outputs{{y, call.release().at_least(2, 10) ? own_mask : nullptr}};
  if (returns_scores) outputs.emplace_back(weights);
  return outputs;
}

Outputs multi_head_attention(const Call& call) {
  const Config& config = call.config();
  const std::int64_t count = config.size("num_heads");
  const std::int64_t key_size = config.size("key_dim");
  Outputs outputs =
      attend_with_heads(call, {count, count, key_size, config.size("value_dim", key_size),
                               config.integers("output_shape"), config.integers("attention_axes")});
  if (call.release().at_least(3, 8)) {
    // It takes the masks off the very tensors that it was given, so a residual sum has none. One
    // of another dtype keeps its mask, since the layer gets a copy.
    for (const Datum* input :
         {&call.argument(0, "query"), &call.argument(1, "value"), &call.argument(2, "key")}) {
      if (input->is_tensor())
        call.tracer().mask_removals().remove(call.tracer().autocast(call, input->tensor().value));
    }
  }
  return outputs;
}

Outputs grouped_query_attention(const Call& call) {
  const Config& config = call.config();
  const std::int64_t size = config.size("head_dim");
  const Heads heads{config.size("num_query_heads"), config.size("num_key_value_heads"), size, size};
  if (heads.query_count % heads.key_count != 0) config.refuse("num_key_value_heads");
  return attend_with_heads(call, heads);
}

}  // namespace

Family attention_layers() {
  return {"Attention",
          {{"AdditiveAttention", additive_attention, additive_attention_weights},
           {"Attention", attention, attention_weights},
           {"GroupedQueryAttention", grouped_query_attention, projection_weights},
           {"MultiHeadAttention", multi_head_attention, projection_weights}}};
}

}  // namespace fuseline::keras

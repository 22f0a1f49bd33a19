#include "keras/preprocessing/lookup.h"

#include <limits>
#include <numeric>

#include "core/check.h"
#include "core/tensor_values.h"
#include "keras/layers/axes.h"
#include "keras/preprocessing/hashing.h"
#include "ops/tables/table.h"

namespace fuseline::keras {
namespace {

Outputs look_up(const Call& call, DType token_dtype) {
  const Config& config = call.config();
  config.ignore({"oov_method", "salt"});  // Read only if there are several ids for unknown tokens.
  const std::int64_t unknown_count = config.integer("num_oov_indices", 1);
  if (unknown_count < 0 || unknown_count > std::numeric_limits<std::int32_t>::max()) {
    config.refuse("num_oov_indices");
  }
  const IndexLookup lookup(call, token_dtype, config.get("mask_token"), config.get("oov_token"),
                           unknown_count);
  Value* x = call.input().value;
  if (config.flag("invert")) return {lookup.tokens_of(call.cast(x, DType::kInt64))};
  // Keras 3 has no dtype for these layers, and counts in integers.
  const DType dtype =
      call.release().at_least(3) ? DType::kInt64 : result_dtype(call, lookup.mode());
  return {lookup.encode(lookup.ids_of(call.cast(x, token_dtype)), nullptr, dtype)};
}

}  // namespace

IndexLookup::IndexLookup(const Call& call, DType token_dtype, Datum mask_token, Datum unknown_token,
                         std::int64_t unknown_count)
    : call_(call),
      mode_(output_mode(call.config())),
      mask_token_(std::move(mask_token)),
      special_{mode_ == OutputMode::kInt ? mask_token_ : Datum(), std::move(unknown_token),
               unknown_count},
      vocabulary_(read_vocabulary(call, token_dtype, special_)) {
  call.config().ignore({"max_tokens", "pad_to_max_tokens"});  // Read only for vectors.
}

Value* IndexLookup::find(const Tensor& keys, const Tensor& values, Value* x,
                         Value* fallback) const {
  const Tensor handle = ops::Table::make(
      "HashTableV2", {{"key_dtype", keys.dtype()}, {"value_dtype", values.dtype()}}, {},
      call_.scope(), nullptr);
  auto& table = Object::unwrap<ops::Table>(handle);
  table.initialize(keys, values);
  table.seal();
  return call_.op("LookupTableFindV2"_op, {call_.constant(handle), x, fallback});
}

Tensor IndexLookup::token_ids() const {
  Tensor ids = Tensor::uninitialized(DType::kInt64, vocabulary_.tokens.shape());
  const std::span<std::int64_t> elements = ids.mutable_data<std::int64_t>();
  std::iota(elements.begin(), elements.end(), special_.count());
  return ids;
}

Value* IndexLookup::unknown_ids(Value* tokens) const {
  const bool is_hashed =
      dtype_of(tokens) == DType::kString ||
      call_.config().choice("oov_method", {"floormod", "farmhash"}) == "farmhash";
  Value* buckets =
      is_hashed ? hash_buckets(call_, tokens, special_.unknown_count)
                : call_.op("FloorMod"_op,
                           {tokens, call_.int_scalar(special_.unknown_count, DType::kInt64)});
  return call_.add(buckets, call_.int_scalar(special_.first_unknown_id(), DType::kInt64));
}

Value* IndexLookup::ids_of(Value* tokens) const {
  const auto id = [&](std::int64_t number) { return call_.int_scalar(number, DType::kInt64); };
  Value* absent = id(special_.unknown_count == 1 ? special_.first_unknown_id() : -1);
  Value* ids = find(vocabulary_.tokens, token_ids(), tokens, absent);
  if (!mask_token_.is_none()) {
    Value* is_mask = call_.op("Equal"_op, {tokens, call_.value_of(mask_token_, dtype_of(tokens))});
    // In a vector it counts nowhere, as it lies past the end.
    ids = call_.select(
        is_mask, id(mode_ == OutputMode::kInt ? 0 : std::numeric_limits<std::int64_t>::max()), ids);
  }
  if (special_.unknown_count == 0) {
    assert_all(call_, call_.op("NotEqual"_op, {ids, absent}),
               "with num_oov_indices=0, every token must be in the vocabulary");
  }
  if (special_.unknown_count <= 1) return ids;
  return call_.select(call_.op("Equal"_op, {ids, absent}), unknown_ids(tokens), ids);
}

Value* IndexLookup::tokens_of(Value* ids) const {
  const DType dtype = vocabulary_.tokens.dtype();
  Value* tokens =
      find(token_ids(), vocabulary_.tokens, ids, call_.value_of(special_.unknown, dtype));
  if (mask_token_.is_none()) return tokens;
  return call_.select(call_.op("Equal"_op, {ids, call_.scalar_like(0, ids)}),
                      call_.value_of(mask_token_, dtype), tokens);
}

Value* IndexLookup::idf_weights(std::int64_t depth) const {
  const Datum& listed = call_.config().get("idf_weights");
  std::vector<double> weights;
  if (const Tensor stored = call_.find_weight("idf_weights"); stored.defined()) {
    weights = to_doubles(stored);
  } else {
    for (const Datum& item : listed.items()) weights.push_back(item.number());
    // Unknown tokens get the mean.
    const double mean =
        std::reduce(weights.begin(), weights.end()) / static_cast<double>(weights.size());
    if (!vocabulary_.listed_special_tokens) weights.insert(weights.begin(), special_.count(), mean);
  }
  const std::int64_t count = std::ssize(weights);
  FL_CHECK(count >= special_.count() + vocabulary_.tokens.size() && count <= depth,
           "expected {} idf_weights, found {}", depth, count);
  return pad_axes(call_, call_.constant(from_doubles(DType::kFloat32, {count}, weights)), 0,
                  {0, depth - count});
}

Value* IndexLookup::encode(Value* ids, Value* row_splits, DType dtype) const {
  const Config& config = call_.config();
  const bool is_padded = config.flag("pad_to_max_tokens") && config.has("max_tokens");
  const Encoding encoding{
      .mode = mode_,
      .depth = is_padded ? config.size("max_tokens") : special_.count() + vocabulary_.tokens.size(),
      .dtype = mode_ == OutputMode::kTfIdf ? DType::kFloat32 : dtype};
  Value* y = row_splits != nullptr ? encode_rows(call_, ids, row_splits, encoding)
                                   : encode_ids(call_, ids, encoding);
  return mode_ == OutputMode::kTfIdf ? call_.mul(y, idf_weights(encoding.depth)) : y;
}

WeightSpecs lookup_weights(const Config& config, const Release& release) {
  return {
      {"idf_weights", output_mode(config) == OutputMode::kTfIdf && !release.at_least(3), false}};
}

Outputs string_lookup(const Call& call) { return look_up(call, DType::kString); }

Outputs integer_lookup(const Call& call) {
  call.config().choice("vocabulary_dtype", {"int64", "int32"});
  return look_up(call, DType::kInt64);
}

}  // namespace fuseline::keras

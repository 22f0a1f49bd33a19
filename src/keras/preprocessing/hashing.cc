#include "keras/preprocessing/hashing.h"

#include "core/check.h"
#include "keras/preprocessing/encoding.h"

namespace fuseline::keras {
namespace {

Value* encode_bins(const Call& call, Value* bins) {
  const OutputMode mode = output_mode(call.config());
  if (mode == OutputMode::kTfIdf) call.config().refuse("output_mode");
  // Before 2.8 the layers made only ids, whatever their dtype.
  const DType dtype = call.config().has("output_mode") ? result_dtype(call, mode) : DType::kInt64;
  return encode_ids(call, bins, {mode, call.config().size("num_bins"), dtype});
}

}  // namespace

Value* hash_buckets(const Call& call, Value* x, std::int64_t count) {
  if (is_floating(dtype_of(x))) x = call.cast(x, DType::kInt64);
  if (dtype_of(x) != DType::kString) x = call.op("AsString"_op, {x});
  Ints salt = call.config().integers("salt");
  if (salt.empty()) return call.op("StringToHashBucketFast"_op, {x}, {{"num_buckets", count}});
  if (salt.size() == 1) salt.push_back(salt[0]);
  return call.op("StringToHashBucketStrong"_op, {x}, {{"num_buckets", count}, {"key", salt}});
}

Outputs hashing(const Call& call) {
  Value* x = call.input().value;
  const std::int64_t bins = call.config().size("num_bins");
  const Datum& mask_value = call.config().get("mask_value");
  if (mask_value.is_none() || bins == 1) return {encode_bins(call, hash_buckets(call, x, bins))};
  Value* ids = call.add(hash_buckets(call, x, bins - 1), 1.0);
  Value* is_mask = call.op("Equal"_op, {x, call.value_of(mask_value, dtype_of(x))});
  return {encode_bins(call, call.select(is_mask, call.scalar_like(0, ids), ids))};
}

Outputs hashed_crossing(const Call& call) {
  constexpr std::int64_t kCrossKey = 0xDECAFCAFFE;  // That of tf.sparse.cross_hashed.
  const std::vector<Masked> inputs = call.inputs();
  FL_CHECK(inputs.size() >= 2, "expected at least 2 inputs, found {}", inputs.size());
  ir::Operands columns;
  ops::DTypes dtypes;
  for (const Masked& input : inputs) {
    Value* x = input.value;
    FL_CHECK(rank_of(x) == 1 || (rank_of(x) == 2 && size_or_unknown(x, 1) == 1),
             "expected one value for each row, found {}", x->type());
    dtypes.push_back(dtype_of(x) == DType::kString ? DType::kString : DType::kInt64);
    columns.emplace_back(call.cast(rank_of(x) == 1 ? call.expand_dims(x, 1) : x, dtypes.back()));
  }
  const ir::Node& cross = call.node("SparseCross"_op, columns,
                                    {{"dense_types", dtypes},
                                     {"hashed_output", true},
                                     {"num_buckets", call.config().size("num_bins")},
                                     {"hash_key", kCrossKey}});
  Value* bins = call.op("SparseToDense"_op, {cross.output(0), cross.output(2), cross.output(1),
                                             call.int_scalar(0, DType::kInt64)});
  return {encode_bins(call, call.reshape_to(bins, call.sizes(inputs[0].value)))};
}

}  // namespace fuseline::keras

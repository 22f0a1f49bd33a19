#include <array>

#include "eager/convert.h"
#include "eager/function.h"
#include "eager/functions/selection.h"
#include "eager/ragged/parts.h"
#include "eager/run_op.h"
#include "fuseline/compat.h"
#include "fuseline/nn.h"
#include "fuseline/raw_ops.h"
#include "ops/embedding/bag_options.h"

namespace fuseline {
namespace eager {
namespace {

using ops::BagOptions;
using ops::RowFormat;

// Reading an op's attributes costs more than a small lookup, so each thread keeps its last few.
const ops::OpInstance& instance_for(ops::OpId op, const BagOptions& options) {
  struct Recent {
    std::array<std::pair<BagOptions, ops::OpInstance>, 8> entries;
    std::size_t oldest = 0;
  };
  thread_local Recent recent;
  for (const auto& [known, instance] : recent.entries) {
    if (instance.op && known == options && instance.spec->id == op) return instance;
  }
  auto& entry = recent.entries[recent.oldest++ % recent.entries.size()];
  entry = {options, instantiate(op, options.to_attrs())};
  return entry.second;
}

// Given a `dtype`, arrays and lists take it, and tensors must have it.
std::vector<Tensor> shards_of(const Value& params, std::optional<DType> dtype = std::nullopt) {
  const auto* literal = params.get_if<detail::Literal>();
  if (!params.is<Value::List>() && (literal == nullptr || literal->is_array)) {
    return {dtype ? to_tensor(params, *dtype) : to_tensor(params)};
  }
  Value::List shards = params.items();
  if (shards.empty()) fail(ErrorCode::kBadValue, "the list of shards is empty");
  if (dtype) {
    for (Value& shard : shards) shard = to_tensor(shard, *dtype);
  }
  return to_tensors_of_own_dtypes(std::move(shards));
}

Tensor look_up(ops::OpId op, BagOptions options, std::vector<Tensor> operands,
               const std::vector<Tensor>& shards) {
  options.shards = static_cast<int>(shards.size());
  operands.insert(operands.end(), shards.begin(), shards.end());
  return std::move(run_op<1>(instance_for(op, options), operands)[0]);
}

ops::Combiner combiner_of(const Value& combiner) {
  const auto* name = combiner.get_if<std::string>();
  if (combiner.is_none() || (name != nullptr && *name == "mean")) return ops::Combiner::kMean;
  if (name != nullptr && *name == "sum") return ops::Combiner::kSum;
  if (name != nullptr && *name == "sqrtn") return ops::Combiner::kSqrtN;
  fail(ErrorCode::kBadValue, "`combiner` must be 'mean', 'sqrtn' or 'sum', found {}",
       combiner.describe());
}

ops::Partition partition_of(const std::string& strategy) {
  if (strategy == "div") return ops::Partition::kDiv;
  if (strategy == "mod") return ops::Partition::kMod;
  fail(ErrorCode::kBadValue, "`partition_strategy` must be 'mod' or 'div', found '{:.40}'",
       strategy);
}

// The ids' own type, with the ids' own entries.
template <typename Bags>
const Bags& as_weights(const Value& weights, const Bags& ids) {
  const auto* same_type = weights.get_if<Bags>();
  if (same_type == nullptr) {
    fail(ErrorCode::kBadType, "the weights must be None or, like the ids, a {}; found {}",
         ids.type_name(), weights.describe());
  }
  return *same_type;
}

Tensor sparse_weights(const Value& weights, const SparseTensor& ids) {
  const SparseTensor& sparse = as_weights(weights, ids);
  constexpr std::string_view kMessage = "the weights must have the shape and indices of the ids";
  if (!require_same(sparse.dense_shape(), ids.dense_shape(), kMessage) ||
      !require_same(sparse.indices(), ids.indices(), kMessage)) {
    fail(ErrorCode::kBadValue, "{}: found {} entries in shape {}, for {} in shape {}", kMessage,
         sparse.values().shape()[0], to_string(sparse.known_shape()), ids.values().shape()[0],
         to_string(ids.known_shape()));
  }
  return sparse.values();
}

Tensor ragged_weights(const Value& weights, const RaggedTensor& ids) {
  const RaggedParts& parts = RaggedParts::of(as_weights(weights, ids));
  constexpr std::string_view kMessage = "the weights must have the shape of the ids, row for row";
  if (parts.rank() != 2 ||
      !require_same_rows(parts.partitions, RaggedParts::of(ids).partitions, kMessage)) {
    fail(ErrorCode::kBadValue, "{}", kMessage);
  }
  return parts.flat;
}

// The operands before the shards. Sets the options that say what they are.
std::vector<Tensor> bag_operands(const Value& ids, const Value& weights, bool keeps_every_row,
                                 BagOptions& options) {
  options.weighted = !weights.is_none();
  std::vector<Tensor> operands;
  operands.reserve(5);
  if (const auto* sparse = ids.get_if<SparseTensor>()) {
    options.rows = keeps_every_row ? RowFormat::kSparse : RowFormat::kSortedRowIds;
    operands.push_back(sparse->values());
    operands.push_back(sparse->indices());
    if (keeps_every_row) operands.push_back(sparse->dense_shape());
    if (options.weighted) operands.push_back(sparse_weights(weights, *sparse));
  } else if (const auto* ragged = ids.get_if<RaggedTensor>()) {
    if (ragged->rank() != 2) {
      fail(ErrorCode::kBadValue, "ragged ids must have rank 2, found rank {}", ragged->rank());
    }
    options.rows = keeps_every_row ? RowFormat::kSplits : RowFormat::kTrimmedSplits;
    operands.push_back(ragged->flat_values());
    operands.push_back(RaggedParts::of(*ragged).partitions[0].splits);
    if (options.weighted) operands.push_back(ragged_weights(weights, *ragged));
  } else {
    fail(ErrorCode::kBadType, "the ids must be a SparseTensor or a RaggedTensor, found {}",
         ids.describe());
  }
  return operands;
}

Value embedding_lookup_v1(const Value& params, const Value& ids, const std::string& strategy,
                          const Value& /*validate_indices*/, std::optional<double> max_norm) {
  if (const auto* ragged = ids.get_if<RaggedTensor>()) {
    const Value rows = embedding_lookup_v1(params, ragged->flat_values(), strategy, {}, max_norm);
    return ragged->with_flat_values(rows);
  }
  const BagOptions options{.partition = partition_of(strategy), .max_norm = max_norm};
  const std::vector<Tensor> shards = shards_of(params);
  if (shards.size() == 1 && !max_norm) return gather_rows(shards[0], to_indices(ids));
  return look_up("EmbeddingLookup"_op, options, {to_indices(ids)}, shards);
}

Tensor embedding_lookup_sparse_v1(const Value& params, const Value& sp_ids, const Value& sp_weights,
                                  const std::string& strategy, const Value& combiner,
                                  std::optional<double> max_norm) {
  BagOptions options{
      .combiner = combiner_of(combiner), .partition = partition_of(strategy), .max_norm = max_norm};
  std::vector<Tensor> operands = bag_operands(sp_ids, sp_weights, false, options);
  return look_up("EmbeddingBag"_op, options, std::move(operands), shards_of(params));
}

Tensor safe_embedding_lookup_sparse_v1(const Value& params, const Value& ids, const Value& weights,
                                       const Value& combiner,
                                       std::optional<std::int64_t> default_id,
                                       const std::string& strategy,
                                       std::optional<double> max_norm) {
  BagOptions options{.combiner = combiner_of(combiner),
                     .partition = partition_of(strategy),
                     .max_norm = max_norm,
                     .prune_ids = true,
                     .empty_row = default_id ? ops::EmptyRow::kDefaultId : ops::EmptyRow::kZeros,
                     .default_id = default_id.value_or(0)};
  std::vector<Tensor> operands = bag_operands(ids, weights, true, options);
  options.prune_weights = options.weighted && options.combiner != ops::Combiner::kSum;
  const std::vector<Tensor> shards =
      options.weighted ? shards_of(params, operands.back().dtype()) : shards_of(params);
  return look_up("EmbeddingBag"_op, options, std::move(operands), shards);
}

Value embedding_lookup(const Value& params, const Value& ids, std::optional<double> max_norm) {
  return embedding_lookup_v1(params, ids, "div", {}, max_norm);
}

Tensor embedding_lookup_sparse(const Value& params, const Value& sp_ids, const Value& sp_weights,
                               const Value& combiner, std::optional<double> max_norm) {
  return embedding_lookup_sparse_v1(params, sp_ids, sp_weights, "div", combiner, max_norm);
}

Tensor safe_embedding_lookup_sparse(const Value& params, const Value& ids, const Value& weights,
                                    const Value& combiner, std::optional<std::int64_t> default_id,
                                    std::optional<double> max_norm) {
  return safe_embedding_lookup_sparse_v1(params, ids, weights, combiner, default_id, "div",
                                         max_norm);
}

Tensor embedding_bag(const Value& params, const Value& ids, const Value& row_splits,
                     const Value& weights, const Value& combiner) {
  const std::vector<Tensor> shards = shards_of(params);
  std::vector<Tensor> operands{to_indices(ids), to_indices(row_splits)};
  if (!weights.is_none()) operands.push_back(to_tensor_like(weights, shards[0].dtype()));
  const BagOptions options{.combiner = combiner_of(combiner),
                           .rows = RowFormat::kSplits,
                           .weighted = !weights.is_none()};
  return look_up("EmbeddingBag"_op, options, std::move(operands), shards);
}

}  // namespace
}  // namespace eager

using eager::call;

Value raw_ops::EmbeddingBag(const Value& params, const Value& ids, const Value& row_splits,
                            const EmbeddingBagOptions& options) {
  return call<"raw_ops.EmbeddingBag", "params ids row_splits weights combiner name",
              eager::embedding_bag, eager::kPicksRows>(params, ids, row_splits, options.weights,
                                                       options.combiner, options.name);
}

namespace nn {

Value embedding_lookup(const Value& params, const Value& ids, std::optional<double> max_norm,
                       std::string_view name) {
  return call<"nn.embedding_lookup", "params ids max_norm name", eager::embedding_lookup,
              eager::kPicksRows>(params, ids, max_norm, name);
}

Value embedding_lookup_sparse(const Value& params, const Value& sp_ids, const Value& sp_weights,
                              const LookupOptions& options) {
  return call<"nn.embedding_lookup_sparse",
              "params sp_ids sp_weights combiner max_norm name allow_fast_lookup",
              eager::embedding_lookup_sparse, eager::kPicksRows>(
      params, sp_ids, sp_weights, options.combiner, options.max_norm, options.name,
      options.allow_fast_lookup);
}

Value safe_embedding_lookup_sparse(const Value& embedding_weights, const Value& sparse_ids,
                                   const Value& sparse_weights, const SafeLookupOptions& options) {
  return call<"nn.safe_embedding_lookup_sparse",
              "embedding_weights sparse_ids sparse_weights combiner default_id max_norm name "
              "allow_fast_lookup",
              eager::safe_embedding_lookup_sparse, eager::kPicksRows>(
      embedding_weights, sparse_ids, sparse_weights, options.combiner, options.default_id,
      options.max_norm, options.name, options.allow_fast_lookup);
}

}  // namespace nn

namespace compat::v1::nn {

Value embedding_lookup(const Value& params, const Value& ids, const LookupOptions& options) {
  return call<"compat.v1.nn.embedding_lookup",
              "params ids partition_strategy name validate_indices max_norm",
              eager::embedding_lookup_v1, eager::kPicksRows>(
      params, ids, options.partition_strategy, options.name, true, options.max_norm);
}

Value embedding_lookup_sparse(const Value& params, const Value& sp_ids, const Value& sp_weights,
                              const SparseLookupOptions& options) {
  return call<
      "compat.v1.nn.embedding_lookup_sparse",
      "params sp_ids sp_weights partition_strategy name combiner max_norm allow_fast_lookup",
      eager::embedding_lookup_sparse_v1, eager::kPicksRows>(
      params, sp_ids, sp_weights, options.partition_strategy, options.name, options.combiner,
      options.max_norm, false);
}

Value safe_embedding_lookup_sparse(const Value& embedding_weights, const Value& sparse_ids,
                                   const Value& sparse_weights, const SafeLookupOptions& options) {
  return call<"compat.v1.nn.safe_embedding_lookup_sparse",
              "embedding_weights sparse_ids sparse_weights combiner default_id name "
              "partition_strategy max_norm allow_fast_lookup",
              eager::safe_embedding_lookup_sparse_v1, eager::kPicksRows>(
      embedding_weights, sparse_ids, sparse_weights, options.combiner, options.default_id,
      options.name, options.partition_strategy, options.max_norm, false);
}

}  // namespace compat::v1::nn
}  // namespace fuseline

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fuseline/value.h"

namespace fuseline::nn {

Value relu(const Value& features, std::string_view name = {});
Value relu6(const Value& features, std::string_view name = {});
Value elu(const Value& features, std::string_view name = {});
Value selu(const Value& features, std::string_view name = {});
Value softsign(const Value& features, std::string_view name = {});
Value gelu(const Value& features, bool approximate = false, std::string_view name = {});
Value silu(const Value& features, double beta = 1);
// Along the last axis.
Value bias_add(const Value& value, const Value& bias, std::string_view name = {});
Value leaky_relu(const Value& features, double alpha = 0.2, std::string_view name = {});
// The default axis is the last.
Value softmax(const Value& logits, const Value& axis = {}, std::string_view name = {});
Value log_softmax(const Value& logits, const Value& axis = {}, std::string_view name = {});

// In the lookups, the table is one tensor, or a list of shards that hold contiguous runs of ids,
// the first `rows % shards` of them one more than the rest. Shards are read in place. `max_norm`
// scales each embedding down to that L2 norm, before any weight.

// The embedding of each id: [ids..., embedding...]. `ids` may be ragged.
Value embedding_lookup(const Value& params, const Value& ids,
                       std::optional<double> max_norm = std::nullopt, std::string_view name = {});

struct LookupOptions {
  std::string combiner = "mean";  // Or "sum" or "sqrtn".
  std::optional<double> max_norm{};
  std::string_view name{};
  bool allow_fast_lookup = false;  // Ignored: every lookup takes the fast path.
};

// Combines the embeddings of each row of `sp_ids`, a sparse or ragged matrix. `sp_weights` is none,
// or has the same type and shape. The result ends with the last row that has an id.
Value embedding_lookup_sparse(const Value& params, const Value& sp_ids, const Value& sp_weights,
                              const LookupOptions& options = {});

struct SafeLookupOptions {
  std::string combiner = "mean";
  std::optional<std::int64_t> default_id{};  // For empty rows, which are otherwise zeros.
  std::optional<double> max_norm{};
  std::string_view name{};
  bool allow_fast_lookup = false;
};

// Keeps every row, and drops negative ids and, unless it sums, weights that are not positive.
// Sparse ids may have any rank and order; their last axis is combined.
Value safe_embedding_lookup_sparse(const Value& embedding_weights, const Value& sparse_ids,
                                   const Value& sparse_weights = {},
                                   const SafeLookupOptions& options = {});

}  // namespace fuseline::nn

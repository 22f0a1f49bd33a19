#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fuseline/value.h"

// The lookups of nn.h with a choice of how ids are dealt to shards: "div" gives each a contiguous
// run, and "mod" gives shard i the ids whose remainder by the number of shards is i.
namespace fuseline::compat::v1::nn {

struct LookupOptions {
  std::string partition_strategy = "mod";
  std::optional<double> max_norm{};
  std::string_view name{};
};
Value embedding_lookup(const Value& params, const Value& ids, const LookupOptions& options = {});

struct SparseLookupOptions {
  std::string partition_strategy = "mod";
  std::string combiner = "mean";
  std::optional<double> max_norm{};
  std::string_view name{};
};
Value embedding_lookup_sparse(const Value& params, const Value& sp_ids, const Value& sp_weights,
                              const SparseLookupOptions& options = {});

struct SafeLookupOptions {
  std::string partition_strategy = "div";
  std::string combiner = "mean";
  std::optional<std::int64_t> default_id{};
  std::optional<double> max_norm{};
  std::string_view name{};
};
Value safe_embedding_lookup_sparse(const Value& embedding_weights, const Value& sparse_ids,
                                   const Value& sparse_weights = {},
                                   const SafeLookupOptions& options = {});

}  // namespace fuseline::compat::v1::nn

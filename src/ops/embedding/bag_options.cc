#include "ops/embedding/bag_options.h"

#include <array>
#include <limits>
#include <string>

#include "core/check.h"
#include "ops/choices.h"
#include "ops/embedding/narrow_table.h"

namespace fuseline::ops {
namespace {

constexpr std::array kCombiners{"sum", "mean", "sqrtn"};
constexpr std::array kPartitions{"div", "mod"};
constexpr std::array kRowFormats{"sorted_row_ids", "row_ids",        "sparse", "sparse_flat",
                                 "splits",         "trimmed_splits", "limits", "one_per_row",
                                 "padded",         "masked"};
constexpr std::array kEmptyRows{"zeros", "default_id", "nan"};

}  // namespace

BagOptions BagOptions::read(AttrReader& attrs, std::string_view prefix) {
  const auto named = [&](const char* name) { return std::string(prefix) + name; };
  BagOptions options;
  options.combiner = read_choice_or_first<Combiner>(attrs, named("combiner"), kCombiners);
  options.rows = read_choice_or_first<RowFormat>(attrs, named("rows"), kRowFormats);
  options.weighted = attrs.get<bool>(named("weighted"), false);
  const auto shards = attrs.get<std::int64_t>(named("shards"), 1);
  FL_CHECK(shards >= 1 && shards < std::numeric_limits<int>::max() / 4,
           "expected at least one shard, found {}", shards);
  options.shards = static_cast<int>(shards);
  options.partition = read_choice_or_first<Partition>(attrs, named("partition"), kPartitions);
  // A tensor, since a float attribute would round the limit of a float64 table.
  if (attrs.has(named("max_norm"))) {
    options.max_norm = attrs.get<Tensor>(named("max_norm")).item<double>();
  }
  options.wrap_ids = attrs.get<bool>(named("wrap_ids"), false);
  options.prune_ids = attrs.get<bool>(named("prune_ids"), false);
  options.prune_large_ids = attrs.get<bool>(named("prune_large_ids"), false);
  options.prune_repeats = attrs.get<bool>(named("prune_repeats"), false);
  options.prune_weights = attrs.get<bool>(named("prune_weights"), false);
  options.empty_row = read_choice_or_first<EmptyRow>(attrs, named("empty_row"), kEmptyRows);
  options.default_id = attrs.get<std::int64_t>(named("default_id"), 0);
  options.divide_no_nan = attrs.get<bool>(named("divide_no_nan"), true);
  options.widen = attrs.get<bool>(named("widen"), false);
  options.rounded = attrs.get<bool>(named("rounded"), false);
  options.storage = read_storage(attrs, named("storage"));
  return options;
}

BagOptions BagOptions::from(const Attrs& attrs) {
  AttrReader reader(attrs);
  return read(reader);
}

void BagOptions::write(Attrs& attrs, std::string_view prefix) const {
  const auto set = [&](const char* name, const Attr& value) {
    attrs.set(std::string(prefix) + name, value);
  };
  if (combiner != Combiner::kSum) set("combiner", kCombiners.at(static_cast<int>(combiner)));
  if (rows != RowFormat::kSortedRowIds) set("rows", kRowFormats.at(static_cast<int>(rows)));
  if (weighted) set("weighted", true);
  if (shards != 1) set("shards", shards);
  if (partition != Partition::kDiv) set("partition", kPartitions.at(static_cast<int>(partition)));
  if (max_norm) set("max_norm", Tensor::scalar(*max_norm));
  if (wrap_ids) set("wrap_ids", true);
  if (prune_ids) set("prune_ids", true);
  if (prune_large_ids) set("prune_large_ids", true);
  if (prune_repeats) set("prune_repeats", true);
  if (prune_weights) set("prune_weights", true);
  if (empty_row != EmptyRow::kZeros) set("empty_row", kEmptyRows.at(static_cast<int>(empty_row)));
  if (default_id != 0) set("default_id", default_id);
  if (!divide_no_nan) set("divide_no_nan", false);
  if (widen) set("widen", true);
  if (rounded) set("rounded", true);
  if (is_narrow()) set("storage", std::string(to_string(storage)));
}

Attrs BagOptions::to_attrs() const {
  Attrs attrs;
  write(attrs);
  return attrs;
}

}  // namespace fuseline::ops

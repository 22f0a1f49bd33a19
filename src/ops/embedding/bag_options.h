#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "fuseline/precision.h"
#include "ops/attrs.h"

// EmbeddingBag(ids, [rows], [extent], [weights], shard...) pools the table rows that each bag
// names:
//
//   for each row r:
//     bag = the entries e of row r, less those that are pruned
//     out[r] = sum(weights[e] * clip(table[ids[e]], max_norm) for e in bag)
//     out[r] /= sum(weights[e]) for a mean, or sqrt(sum(weights[e]^2)) for sqrtn
//
// `ids` is an int32 or int64 vector, and an id outside the table is refused. `weights` is a numeric
// vector of the same length; without it each weight is 1. A shard is a float tensor [n, item...],
// and the result is [rows, item...]. 16-bit floats are summed in float32.
//
// With a narrow `storage` the shards are the codes of float32 tables (narrow_table.h), and those of
// 8 bits are followed by their scales.
//
// In the dense formats `ids` has any rank, and the result is [leading axes..., item...]. The ids,
// the mask and the weights then broadcast against each other.
//
// EmbeddingLookup(ids, shard...) takes ids of any shape and gives [ids..., item...], unpooled. Of
// the options it has `shards`, `partition`, `storage` and `max_norm`.
namespace fuseline::ops {

enum class Combiner : std::uint8_t { kSum, kMean, kSqrtN };

// How ids are dealt to shards: in contiguous runs, or in turn.
enum class Partition : std::uint8_t { kDiv, kMod };

// What the `rows` and `extent` operands are. All but a mask are int32 or int64.
enum class RowFormat : std::uint8_t {
  // Each entry's row, as a vector or as the first column of sparse indices. No extent: rows must be
  // in order, and the result ends with the last entry's row.
  kSortedRowIds,
  // The same in any order. The extent is the number of rows, or a dense shape that starts with it.
  kRowIds,
  // Sparse indices of any rank in any order, and their dense shape. The last axis is pooled, and
  // the result is [dense_shape[:-1]..., item...].
  kSparse,
  // The same, with the result's leading axes flattened into one.
  kSparseFlat,
  // Row splits. No extent.
  kSplits,
  // The same, but the result ends with the last row that has an entry.
  kTrimmedSplits,
  // Where each row ends: row splits without the leading 0. No extent.
  kLimits,

  // The dense formats. Each id is a row of its own. No rows and no extent.
  kOnePerRow,
  // The last axis of the ids is pooled. No rows and no extent.
  kPadded,
  // The same, and `rows` is a bool mask of the entries that count. The others' ids are only
  // checked.
  kMasked,
};

enum class EmptyRow : std::uint8_t {
  kZeros,
  kDefaultId,  // As if it held `default_id` alone, with weight 1.
  kNaN,        // TensorFlow 1's weighted mean, which divides 0 by 0.
};

struct BagOptions {
  Combiner combiner = Combiner::kSum;
  RowFormat rows = RowFormat::kSortedRowIds;
  bool weighted = false;
  int shards = 1;
  Partition partition = Partition::kDiv;
  std::optional<double> max_norm{};
  bool wrap_ids = false;         // A negative id counts from the table's end.
  bool prune_ids = false;        // Entries with a negative id.
  bool prune_large_ids = false;  // Entries with an id past the table's end.
  bool prune_repeats = false;    // Entries with an id that their row has had.
  bool prune_weights = false;    // Entries whose weight is not above 0.
  EmptyRow empty_row = EmptyRow::kZeros;
  std::int64_t default_id = 0;
  // Whether weights that sum to 0 give zeros, as from TensorFlow 2, or infinities and NaN.
  bool divide_no_nan = true;
  // Whether a 16-bit table gives float32, and not its own dtype.
  bool widen = false;
  // With `widen`: whether that result is still rounded to the table's precision.
  bool rounded = false;
  Precision storage = Precision::kExact;

  // `prefix` goes in front of each name, for an op that holds several sets of options.
  static BagOptions read(AttrReader& attrs, std::string_view prefix = {});
  static BagOptions from(const Attrs& attrs);
  void write(Attrs& attrs, std::string_view prefix = {}) const;
  Attrs to_attrs() const;

  // Where the operands are.
  static constexpr int kIds = 0;
  static constexpr int kRows = 1;
  static constexpr int kExtent = 2;
  bool is_dense() const { return rows >= RowFormat::kOnePerRow; }
  bool has_rows() const { return rows != RowFormat::kOnePerRow && rows != RowFormat::kPadded; }
  bool has_extent() const {
    return rows == RowFormat::kRowIds || rows == RowFormat::kSparse ||
           rows == RowFormat::kSparseFlat;
  }
  int weights_operand() const { return 1 + (has_rows() ? 1 : 0) + (has_extent() ? 1 : 0); }
  int first_shard() const { return weights_operand() + (weighted ? 1 : 0); }
  int operand_count() const { return first_shard() + shards * (has_scales() ? 2 : 1); }
  bool has_scales() const { return storage == Precision::kInt8; }
  bool is_narrow() const { return storage != Precision::kExact; }

  friend bool operator==(const BagOptions& a, const BagOptions& b) = default;
};

}  // namespace fuseline::ops

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "fuseline/ragged_tensor.h"

// What a ragged tensor is made of, and the few operations that all its functions are built from.
// The items at level 0 are the rows; partition i groups the items at level i + 1 under those at
// level i; the items at the last level are the rows of `flat`.
namespace fuseline::eager {

struct RowPartition {
  Tensor splits;  // int64, from 0, non-decreasing.
  std::optional<std::int64_t> uniform_length{};

  // Neither checks its argument.
  static RowPartition from_lengths(std::span<const std::int64_t> lengths);
  static RowPartition uniform(std::int64_t rows, std::int64_t length);

  std::int64_t rows() const { return splits.size() - 1; }
  std::int64_t items() const { return start(rows()); }
  std::int64_t start(std::int64_t row) const { return splits.data<std::int64_t>()[row]; }
  std::int64_t length(std::int64_t row) const { return start(row + 1) - start(row); }
  std::vector<std::int64_t> lengths() const;
  // Each item's row.
  std::vector<std::int64_t> row_ids() const;
};

bool same_rows(std::span<const RowPartition> a, std::span<const RowPartition> b);

// With no partitions, a dense tensor.
struct RaggedParts {
  std::vector<RowPartition> partitions;
  Tensor flat;
  DType splits_dtype = DType::kInt64;  // What the accessors give.

  static const RaggedParts& of(const RaggedTensor& tensor) { return tensor.parts(); }
  // A dense value takes the dtype `hint` if it can.
  static RaggedParts of(const Value& value, std::optional<DType> hint = std::nullopt);
  // Each with the dtype of the first tensor among them, if it can take it.
  static std::vector<RaggedParts> of_each(std::span<const Value* const> values);

  RaggedTensor to_ragged() &&;
  // A Tensor if there are no partitions.
  Value to_value() &&;

  int ragged_rank() const { return static_cast<int>(partitions.size()); }
  int rank() const { return ragged_rank() + flat.rank(); }
  std::int64_t rows() const { return partitions.empty() ? flat.dim(0) : partitions[0].rows(); }

  // Without the first `levels` partitions: the items at that level, as rows.
  RaggedParts inner(int levels) const;
  // The inverse: `values`, one row for each item at `level`, grouped as those items are.
  RaggedParts around(int level, RaggedParts values) const;
  // Its flat values replaced by a dense or ragged tensor with as many rows.
  Value with_flat(const Value& values) const;
  // The same tensor with at least so many partitions, made from leading axes of `flat`.
  RaggedParts deepened(int ragged_rank) const;
  // With an axis of size 1 at `axis`, in [0, rank].
  RaggedParts expanded(int axis) const;
  // Throws for a row that it lacks.
  RaggedParts take_rows(std::span<const std::int64_t> picked) const;
};

// Groups the rows of `values`.
RaggedParts group(RowPartition partition, RaggedParts values);

// Both throw past the memory limit, where a std::vector would get the process killed. The rows of a
// tensor of shape [2^40,0] are as good as any, so no count of items is safe.
void expect_room_for_positions(std::int64_t count);
std::vector<std::int64_t> positions(std::int64_t count, std::int64_t value = 0);

}  // namespace fuseline::eager

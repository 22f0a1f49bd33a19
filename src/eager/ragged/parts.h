#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "eager/index_vectors.h"
#include "fuseline/ragged_tensor.h"

// What a ragged tensor is made of, and the few operations that all its functions are built from.
// The items at level 0 are the rows; partition i groups the items at level i + 1 under those at
// level i; the items at the last level are the rows of `flat`. Any of the tensors may be traced.
namespace fuseline::eager {

struct RowPartition {
  Tensor splits;  // int64, from 0, non-decreasing.
  // The splits say both, but passes can follow them better as the sizes of other tensors.
  Size rows;
  Size items = 0;  // group() sets it.
  std::optional<Size> uniform_length{};

  // None checks its argument.
  static RowPartition from_splits(const Tensor& splits);
  static RowPartition from_lengths(const Tensor& lengths);
  // `ids` are in order, and in [0, rows).
  static RowPartition from_row_ids(const Tensor& ids, const Size& rows);
  static RowPartition uniform(const Size& rows, const Size& length);

  Tensor starts() const { return all_but_last(splits); }
  Tensor limits() const { return all_but_first(splits); }
  Tensor lengths() const;
  // Each item's row, and its place in that row.
  Tensor row_ids() const;
  Tensor columns() const;
};

// As are_known_same() and require_same() do.
bool are_known_same_rows(std::span<const RowPartition> a, std::span<const RowPartition> b);
[[nodiscard]] bool require_same_rows(std::span<const RowPartition> a,
                                     std::span<const RowPartition> b, std::string_view message);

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
  bool is_traced() const;
  Size rows() const { return partitions.empty() ? dim_of(flat, 0) : partitions[0].rows; }
  // With the length of the longest row for each ragged dimension.
  Sizes bounding_sizes() const;
  // For each item at level `last`, the item at level `first` that holds it.
  Tensor owners(int first, int last) const;

  // Without the first `levels` partitions: the items at that level, as rows.
  RaggedParts inner(int levels) const;
  // The inverse: `values`, one row for each item at `level`, grouped as those items are.
  RaggedParts around(int level, RaggedParts values) const;
  // The same for a dense or ragged tensor, whose number of rows is checked.
  RaggedParts with_items(int level, const Value& values) const;
  Value with_flat(const Value& values) const {
    return with_items(ragged_rank(), values).to_value();
  }
  // The same tensor with at least so many partitions, made from leading axes of `flat`.
  RaggedParts deepened(int ragged_rank) const;
  // With an axis of size 1 at `axis`, in [0, rank].
  RaggedParts expanded(int axis) const;
  // `picked` is a vector. Throws for a row that it lacks.
  RaggedParts take_rows(const Tensor& picked) const;
  // `shape` has -1 for each size that is to fit the rows.
  Tensor padded(const Value& default_value, const Tensor& shape) const;
};

// Groups the rows of `values`.
RaggedParts group(RowPartition partition, RaggedParts values);

}  // namespace fuseline::eager

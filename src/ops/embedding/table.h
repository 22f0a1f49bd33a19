#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "kernels/embedding_bag.h"
#include "ops/embedding/bag_options.h"
#include "ops/embedding/scratch.h"
#include "ops/op.h"

namespace fuseline::ops {

// The dtype that a table's rows are summed in.
constexpr DType sum_dtype(DType table) {
  return table == DType::kFloat64 ? table : DType::kFloat32;
}

// An embedding table: `options.shards` operands of a call, from `first` on, read where they lie.
class EmbeddingTable {
 public:
  EmbeddingTable(const Call& call, int first, const BagOptions& options);

  const Tensor& first_shard() const { return first_shard_; }
  // Of its values, however they are held.
  DType dtype() const { return options_.is_narrow() ? DType::kFloat32 : first_shard_.dtype(); }
  std::int64_t rows() const { return rows_; }
  std::int64_t width() const { return width_; }

  // Refuses an id that no shard holds.
  const std::byte* row(std::int64_t id) const;
  // Points a column, which has so many ids, at the rows that they name. It ignores `max_norm`.
  void locate(kernels::BagColumn& column, std::int64_t entries, Scratch& scratch) const;

  // The rows as [ids, width], scaled down to `max_norm` if there is one.
  Tensor gather(std::span<const std::int64_t> ids) const;

 private:
  struct Place {
    int shard;
    std::int64_t row;
  };

  Place place_of(std::int64_t id) const;
  const Tensor& scales_of(int shard) const { return call_[first_ + options_.shards + shard]; }
  void widen_rows(std::span<const std::int64_t> ids, float* out) const;

  const Call& call_;
  const BagOptions& options_;
  const Tensor& first_shard_;
  int first_;
  std::int64_t rows_ = 0;
  std::int64_t width_ = 1;
  std::int64_t row_bytes_ = 0;
};

[[noreturn]] void refuse_id(std::int64_t id, std::int64_t table_rows);

// Whether a tensor of floats holds no NaN and no infinity, so that a weight of 0 cancels any row.
bool is_all_finite(const Tensor& table);

// The type of the table's rows under the axes `leading`.
Type infer_table_rows(const OperandTypes& in, int first, const BagOptions& options,
                      std::optional<Dims> leading);

// For Op::lower(): lists the shards among the model's weights.
void report_shards(const OperandTypes& in, int first, const BagOptions& options,
                   WeightPacker& packer);

}  // namespace fuseline::ops

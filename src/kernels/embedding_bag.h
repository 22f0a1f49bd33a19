#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "fuseline/dtype.h"

namespace fuseline::kernels {

// What a bag's sum is divided by.
enum class BagDivisor : std::uint8_t { kOne, kWeightSum, kWeightNorm };

// A column of bags over one table. Sums are double for a float64 table and float for any other,
// and `weights`, `empty_row` and `out` have the type of the sums.
//
//   entries = [first_entry(b), first_entry(b + 1))
//   out[b * out_stride ...] = sum(weights[e] * row(ids[e]) for e in entries) / divisor
struct BagColumn {
  // Row `id` starts at the address `table + id * row_bytes`, for ids in [0, table_rows). A table
  // that is not contiguous passes the addresses of its rows as ids, with 0 and 1 here.
  std::uintptr_t table = 0;
  std::int64_t row_bytes = 0;
  std::int64_t table_rows = 0;
  std::int64_t width = 0;
  // An int8 table has four bytes of scale for each row, at `scales + 4 * id`: see narrow_rows.h.
  std::uintptr_t scales = 0;
  const std::int64_t* scale_ids = nullptr;  // Null: the ids.

  const std::int64_t* ids = nullptr;
  // Not checked: in order, from 0 to the number of ids. Null: each bag is one id, with no weight.
  const std::int64_t* limits = nullptr;
  const void* weights = nullptr;    // Null: all 1.
  const void* empty_row = nullptr;  // What an empty bag gives. Null: zeros.

  void* out = nullptr;
  std::int64_t out_stride = 0;

  DType table_dtype = DType::kFloat32;
  bool scales_divide = false;
  BagDivisor divisor = BagDivisor::kOne;
  bool divide_no_nan = true;  // A divisor of 0 gives zeros.
  bool accumulate = false;    // Add to what `out` holds.

  std::int64_t first_entry(std::int64_t bag) const {
    return limits == nullptr || bag == 0 ? bag : limits[bag - 1];
  }
};

struct BadId {
  std::int64_t column;
  std::int64_t id;
};

// Pools bags [begin, end) of each column in turn. Stops at an id that is outside its table.
std::optional<BadId> pool_bags(std::span<const BagColumn> columns, std::int64_t begin,
                               std::int64_t end);

}  // namespace fuseline::kernels

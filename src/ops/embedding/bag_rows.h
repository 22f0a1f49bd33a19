#pragma once

#include <cstdint>
#include <optional>

#include "ops/embedding/bag_options.h"
#include "ops/embedding/scratch.h"
#include "ops/type.h"

// Turns each way to say which row an entry is in into the one that the kernel reads.
namespace fuseline::ops {

struct BagRows {
  std::int64_t count = 0;
  const std::int64_t* limits = nullptr;  // Where each row's entries end.
  // Null when the entries are used as they lie. Otherwise, those that are kept, row by row.
  const std::int64_t* order = nullptr;

  std::int64_t entries() const { return count == 0 ? 0 : limits[count - 1]; }
};

// For the formats that are not dense. `kept` is null, or says which of the entries survive pruning.
// The rows of the others are not checked, as a graph prunes first.
BagRows resolve_rows(RowFormat format, const Tensor& rows, const Tensor* extent,
                     std::int64_t entries, const bool* kept, Scratch& scratch);

// The same for `count` rows of `size` entries each, as the dense formats have.
BagRows equal_rows(std::int64_t count, std::int64_t size, const bool* kept, Scratch& scratch);

// The result's leading axes, as known at load.
std::optional<Dims> infer_rows(RowFormat format, const Type& rows, const Type* extent);

}  // namespace fuseline::ops

#pragma once

#include <cstdint>
#include <span>

#include "ops/embedding/bag_rows.h"
#include "ops/embedding/scratch.h"
#include "ops/embedding/table.h"

// Reads a lookup's entries, and finds which of them are pooled. Flags of kept entries are null when
// all are.
namespace fuseline::ops {

using EntryIds = std::span<const std::int64_t>;

// With negative ones wrapped, if the options say so.
EntryIds read_ids(const Tensor& ids, const BagOptions& options, const EmbeddingTable& table,
                  Scratch& scratch);

// The operands of a dense format, broadcast to one shape.
struct DenseEntries {
  Shape shape;
  EntryIds ids;
  const bool* mask = nullptr;
  const void* weights = nullptr;  // In the dtype of the sums.
};
// `mask` and `weights` may be null. Refuses a bad id that the kernel would not get to see.
DenseEntries read_dense_entries(const Tensor& ids, const Tensor* mask, const Tensor* weights,
                                const BagOptions& options, const EmbeddingTable& table,
                                Scratch& scratch);

// Prunes by id, and by weight unless `weights` is null. `Sum` is float or double.
template <typename Sum>
const bool* find_kept(const BagOptions& options, const EmbeddingTable& table, EntryIds ids,
                      const Sum* weights, Scratch& scratch);

const bool* both_kept(const bool* kept, const bool* mask, EntryIds ids, Scratch& scratch);

// Keeps the first entry with each id in each row.
BagRows without_repeats(const BagRows& rows, const std::int64_t* ids, const EmbeddingTable& table,
                        Scratch& scratch);

}  // namespace fuseline::ops

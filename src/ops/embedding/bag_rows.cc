#include "ops/embedding/bag_rows.h"

#include <algorithm>
#include <limits>

#include "ops/inference.h"
#include "ops/operand_checks.h"

namespace fuseline::ops {
namespace {

// Each entry's row: a vector, or a column of a matrix.
struct RowIds {
  const std::int64_t* values;
  std::int64_t stride;
  std::int64_t size;

  std::int64_t operator[](std::int64_t entry) const { return values[entry * stride]; }
};

RowIds read_row_ids(const Tensor& rows, std::int64_t entries, Scratch& scratch) {
  FL_CHECK(rows.rank() == 1 || (rows.rank() == 2 && rows.dim(1) > 0),
           "expected a vector of row ids or a matrix of indices, found shape {}", rows.shape());
  FL_CHECK(rows.dim(0) == entries, "expected a row for each of the {} ids, found {}", entries,
           rows.dim(0));
  return {scratch.int64s(rows), rows.rank() == 1 ? 1 : rows.dim(1), entries};
}

// The usual case, with no branch that depends on where rows end. Fails unless the rows are in order
// and in range.
bool find_limits_in_order(RowIds rows, std::int64_t count, std::int64_t* limits) {
  std::fill_n(limits, count, 0);
  std::uint64_t previous = 0;
  const auto note = [&](std::int64_t entry) {
    const auto row = static_cast<std::uint64_t>(rows[entry]);
    if (row < previous || row >= static_cast<std::uint64_t>(count)) return false;
    limits[row] = entry + 1;
    previous = row;
    return true;
  };
  constexpr std::int64_t kLookAhead = 128;
  std::int64_t entry = 0;
  // In long rows, most runs of four lie within one, and then only the last needs noting.
  for (const bool are_long = rows.size / 16 > count; are_long && entry + kLookAhead < rows.size;
       entry += 4) {
    __builtin_prefetch(rows.values + (entry + kLookAhead) * rows.stride);
    const std::int64_t last = rows[entry + 3];
    const bool is_one_row =
        ((rows[entry] ^ last) | (rows[entry + 1] ^ last) | (rows[entry + 2] ^ last)) == 0;
    if (!is_one_row && !(note(entry) && note(entry + 1) && note(entry + 2))) return false;
    if (!note(entry + 3)) return false;
  }
  for (; entry < rows.size; ++entry) {
    if (!note(entry)) return false;
  }
  for (std::int64_t row = 1; row < count; ++row)
    limits[row] = std::max(limits[row], limits[row - 1]);
  return true;
}

// A stable counting sort of the entries that are kept.
const std::int64_t* sort_by_row(RowIds rows, std::int64_t count, const bool* kept,
                                std::int64_t* limits, Scratch& scratch) {
  std::fill_n(limits, count, 0);
  for (std::int64_t entry = 0; entry < rows.size; ++entry) {
    if (kept != nullptr && !kept[entry]) continue;
    const std::int64_t row = rows[entry];
    FL_CHECK(row >= 0 && row < count, "entry {} is in row {}, which is outside [0, {})", entry, row,
             count);
    ++limits[row];
  }
  std::int64_t total = 0;
  for (std::int64_t row = 0; row < count; ++row) total += std::exchange(limits[row], total);
  auto* order = scratch.allocate<std::int64_t>(total + 1);
  for (std::int64_t entry = 0; entry < rows.size; ++entry) {
    if (kept == nullptr || kept[entry]) order[limits[rows[entry]]++] = entry;
  }
  return order;
}

BagRows from_row_ids(RowIds rows, std::int64_t count, const bool* kept, Scratch& scratch) {
  FL_CHECK(count >= 0, "expected a number of rows that is not negative, found {}", count);
  auto* limits = scratch.allocate<std::int64_t>(count);
  if (kept == nullptr && find_limits_in_order(rows, count, limits)) return {count, limits};
  return {count, limits, sort_by_row(rows, count, kept, limits, scratch)};
}

// Refuses rows that are out of order, and returns one past the last.
std::int64_t count_sorted_rows(RowIds rows, const bool* kept) {
  std::int64_t last = -1;
  for (std::int64_t entry = 0; entry < rows.size; ++entry) {
    if (kept != nullptr && !kept[entry]) continue;
    const std::int64_t row = rows[entry];
    FL_CHECK(row >= 0 && row < std::numeric_limits<std::int64_t>::max(),
             "entry {} is in row {}, which is out of range", entry, row);
    FL_CHECK(row >= last, "expected rows in increasing order, found row {} after row {}", row,
             last);
    last = row;
  }
  return last + 1;
}

BagRows from_sorted_row_ids(RowIds rows, const bool* kept, Scratch& scratch) {
  // Trusting the last row saves a pass, where a wrong one cannot make the allocation large.
  const std::int64_t last = rows.size == 0 ? -1 : rows[rows.size - 1];
  if (kept == nullptr && last >= 0 && last < rows.size) {
    auto* limits = scratch.allocate<std::int64_t>(last + 1);
    if (find_limits_in_order(rows, last + 1, limits)) return {last + 1, limits};
  }
  return from_row_ids(rows, count_sorted_rows(rows, kept), kept, scratch);
}

// The rows that SparseReshape gives when it merges all axes but the last.
BagRows from_sparse(const Tensor& indices, const Tensor& dense_shape, std::int64_t entries,
                    const bool* kept, Scratch& scratch) {
  expect_rank(indices, 2, "indices");
  expect_shape(dense_shape, {indices.dim(1)}, "dense_shape");
  const RowIds coordinates = read_row_ids(indices, entries, scratch);
  const Shape shape = spelled_shape(dense_shape, "dense_shape");
  const int last_axis = shape.rank() - 1;
  const std::int64_t count = shape.element_count(0, last_axis);
  if (last_axis == 1) return from_row_ids(coordinates, count, kept, scratch);

  FL_CHECK(entries == 0 || shape.element_count() > 0, "found {} entries in the empty shape {}",
           entries, shape);
  const std::int64_t columns = shape[last_axis];
  auto* rows = scratch.allocate<std::int64_t>(entries);
  for (std::int64_t entry = 0; entry < entries; ++entry) {
    const std::int64_t* index = coordinates.values + entry * coordinates.stride;
    std::int64_t row = 0;
    for (int axis = 0; axis < last_axis; ++axis) row = row * shape[axis] + index[axis];
    const std::int64_t column = index[last_axis];
    rows[entry] = column >= 0 && column < columns ? row : (row * columns + column) / columns;
  }
  return from_row_ids({rows, 1, entries}, count, kept, scratch);
}

BagRows from_limits(const std::int64_t* limits, std::int64_t count, std::int64_t entries,
                    const bool* kept, Scratch& scratch) {
  std::int64_t previous = 0;
  for (std::int64_t row = 0; row < count; ++row) {
    FL_CHECK(limits[row] >= previous, "expected row splits in increasing order, found {} after {}",
             limits[row], previous);
    previous = limits[row];
  }
  FL_CHECK(previous == entries, "expected row splits that cover {} ids, found that they cover {}",
           entries, previous);
  if (kept == nullptr) return {count, limits};

  auto* kept_limits = scratch.allocate<std::int64_t>(count);
  auto* order = scratch.allocate<std::int64_t>(entries + 1);
  std::int64_t total = 0;
  for (std::int64_t row = 0, entry = 0; row < count; ++row) {
    for (; entry < limits[row]; ++entry) {
      order[total] = entry;
      total += kept[entry] ? 1 : 0;
    }
    kept_limits[row] = total;
  }
  return {count, kept_limits, order};
}

BagRows from_splits(const Tensor& splits, std::int64_t entries, const bool* kept,
                    Scratch& scratch) {
  FL_CHECK(splits.rank() == 1 && splits.size() > 0,
           "expected row splits to be a vector that is not empty, found shape {}", splits.shape());
  const std::int64_t* values = scratch.int64s(splits);
  const std::int64_t count = splits.size() - 1;
  if (values[0] == 0) return from_limits(values + 1, count, entries, kept, scratch);
  // TensorFlow's graph reads only the differences.
  auto* limits = scratch.allocate<std::int64_t>(count);
  for (std::int64_t row = 0; row < count; ++row) limits[row] = values[row + 1] - values[0];
  return from_limits(limits, count, entries, kept, scratch);
}

BagRows without_trailing_empty_rows(BagRows rows) {
  const std::int64_t entries = rows.entries();
  if (entries == 0) {
    rows.count = 0;
  } else {
    rows.count = std::lower_bound(rows.limits, rows.limits + rows.count, entries) - rows.limits + 1;
  }
  return rows;
}

}  // namespace

BagRows resolve_rows(RowFormat format, const Tensor& rows, const Tensor* extent,
                     std::int64_t entries, const bool* kept, Scratch& scratch) {
  switch (format) {
    case RowFormat::kSortedRowIds:
      return from_sorted_row_ids(read_row_ids(rows, entries, scratch), kept, scratch);
    case RowFormat::kRowIds:
      FL_CHECK(extent->rank() <= 1 && extent->size() > 0,
               "expected a number of rows or a dense shape, found shape {}", extent->shape());
      if (rows.rank() == 2 && extent->rank() == 1)
        expect_shape(*extent, {rows.dim(1)}, "dense_shape");
      return from_row_ids(read_row_ids(rows, entries, scratch), scratch.int64s(*extent)[0], kept,
                          scratch);
    case RowFormat::kSparse:
    case RowFormat::kSparseFlat: return from_sparse(rows, *extent, entries, kept, scratch);
    case RowFormat::kSplits: return from_splits(rows, entries, kept, scratch);
    case RowFormat::kTrimmedSplits:
      return without_trailing_empty_rows(from_splits(rows, entries, kept, scratch));
    default: break;
  }
  if (rows.rank() != 1) expect_rank(rows, 1, "row limits");
  return from_limits(scratch.int64s(rows), rows.size(), entries, kept, scratch);
}

BagRows equal_rows(std::int64_t count, std::int64_t size, const bool* kept, Scratch& scratch) {
  auto* limits = scratch.allocate<std::int64_t>(count);
  for (std::int64_t row = 0; row < count; ++row) limits[row] = (row + 1) * size;
  return from_limits(limits, count, count * size, kept, scratch);
}

std::optional<Dims> infer_rows(RowFormat format, const Type& rows, const Type* extent) {
  switch (format) {
    case RowFormat::kRowIds:
      if (!extent->elements || extent->elements->empty()) break;
      return Dims{as_size(extent->elements->front())};
    case RowFormat::kSparse:
    case RowFormat::kSparseFlat: {
      std::optional<Dims> leading = extent->spelled_shape();
      if (!leading || leading->empty()) {
        if (format == RowFormat::kSparse) return std::nullopt;
        break;
      }
      leading->pop_back();
      if (format == RowFormat::kSparse) return leading;
      Dim count = 1;
      for (const Dim dim : *leading) count = count * dim;
      return Dims{as_size(count)};
    }
    case RowFormat::kSplits:
      if (!rows.dim(0).is_known()) break;
      return Dims{as_size(rows.dim(0).value() - 1)};
    case RowFormat::kLimits: return Dims{rows.dim(0)};
    default: break;
  }
  return Dims{Dim()};
}

}  // namespace fuseline::ops

#include "ops/embedding/bag.h"

#include <algorithm>
#include <limits>

#include "core/visit.h"
#include "ops/embedding/bag_entries.h"
#include "ops/embedding/bag_rows.h"
#include "ops/embedding/table.h"
#include "ops/math/cast.h"
#include "ops/operand_checks.h"

namespace fuseline::ops {
namespace {

using kernels::BagColumn;
using kernels::BagDivisor;

template <typename Sum>
const Sum* as_sums(const Tensor& values, Scratch& scratch) {
  if (values.dtype() == kDTypeOf<Sum>) return values.data<Sum>().data();
  const Tensor& converted = scratch.hold(cast(scratch.context(), values, kDTypeOf<Sum>));
  return converted.data<Sum>().data();
}

template <typename Sum>
const Sum* read_weights(const BagOptions& options, const Tensor& weights, std::int64_t entries,
                        Scratch& scratch) {
  const bool is_plain =
      options.rows == RowFormat::kSortedRowIds || options.rows == RowFormat::kTrimmedSplits;
  if (is_plain && options.combiner == Combiner::kSum && weights.shape() == Shape{1}) {
    // The graph of a plain sum broadcasts a single weight.
    Sum* repeated = scratch.allocate<Sum>(entries);
    std::fill_n(repeated, entries, *as_sums<Sum>(weights, scratch));
    return repeated;
  }
  expect_shape(weights, {entries}, "weights");
  return as_sums<Sum>(weights, scratch);
}

template <typename T>
const T* reordered(const T* values, const BagRows& rows, Scratch& scratch) {
  if (rows.order == nullptr || values == nullptr) return values;
  const std::int64_t entries = rows.entries();
  T* result = scratch.allocate<T>(entries);
  for (std::int64_t e = 0; e < entries; ++e) result[e] = values[rows.order[e]];
  return result;
}

bool has_empty_row(const BagRows& rows) {
  const std::int64_t* end = rows.limits + rows.count;
  return rows.count > 0 && (rows.limits[0] == 0 || std::adjacent_find(rows.limits, end) != end);
}

// Null for zeros. The default id is looked up, and so checked, only when a row needs it.
template <typename Sum>
const Sum* empty_row_of(const BagOptions& options, const EmbeddingTable& table, const BagRows& rows,
                        Scratch& scratch) {
  if (options.empty_row == EmptyRow::kZeros || !has_empty_row(rows)) return nullptr;
  if (options.empty_row == EmptyRow::kNaN) {
    Sum* row = scratch.allocate<Sum>(table.width());
    std::fill_n(row, table.width(), std::numeric_limits<Sum>::quiet_NaN());
    return row;
  }
  const Tensor row = scratch.hold(table.gather({&options.default_id, 1}));
  return as_sums<Sum>(row, scratch);
}

// Points the column at the rows that its ids name: in the table, in its shards or in a clipped
// copy.
void locate_rows(const BagOptions& options, const EmbeddingTable& table, std::int64_t entries,
                 Scratch& scratch, BagColumn& column) {
  if (!options.max_norm) return table.locate(column, entries, scratch);
  const Tensor& clipped = scratch.hold(table.gather(std::span(column.ids, entries)));
  column.table_dtype = table.dtype();
  column.width = table.width();
  column.table = reinterpret_cast<std::uintptr_t>(clipped.bytes());
  column.row_bytes = table.width() * static_cast<std::int64_t>(size_of(table.dtype()));
  column.table_rows = entries;
  auto* places = scratch.allocate<std::int64_t>(entries);
  for (std::int64_t e = 0; e < entries; ++e) places[e] = e;
  column.ids = places;
}

template <typename Sum>
void fill_column(const BagOptions& options, const EmbeddingTable& table, const std::int64_t* ids,
                 const Sum* weights, BagRows rows, Scratch& scratch, BagColumn& column) {
  if (options.prune_repeats) rows = without_repeats(rows, ids, table, scratch);
  column.ids = reordered(ids, rows, scratch);
  column.limits = rows.limits;
  column.weights = reordered(weights, rows, scratch);
  column.empty_row = empty_row_of<Sum>(options, table, rows, scratch);
  locate_rows(options, table, rows.entries(), scratch, column);
}

// These two return the result's leading axes.
template <typename Sum>
Shape prepare_sparse_column(const Call& call, const BagOptions& options, const BagOperands& at,
                            const EmbeddingTable& table, Scratch& scratch, BagColumn& column) {
  if (call[at.ids].rank() != 1) expect_rank(call[at.ids], 1, "ids");
  const EntryIds ids = read_ids(call[at.ids], options, table, scratch);
  const Sum* weights = options.weighted
                           ? read_weights<Sum>(options, call[at.weights], std::ssize(ids), scratch)
                           : nullptr;
  const BagRows rows =
      resolve_rows(options.rows, call[at.rows], options.has_extent() ? &call[at.extent] : nullptr,
                   std::ssize(ids), find_kept(options, table, ids, weights, scratch), scratch);
  fill_column(options, table, ids.data(), weights, rows, scratch, column);
  if (options.rows != RowFormat::kSparse || call[at.extent].size() == 2) return {rows.count};

  Shape unflattened = spelled_shape(call[at.extent], "dense_shape");
  unflattened.erase(unflattened.rank() - 1);
  return unflattened;
}

template <typename Sum>
Shape prepare_dense_column(const Call& call, const BagOptions& options, const BagOperands& at,
                           const EmbeddingTable& table, Scratch& scratch, BagColumn& column) {
  DenseEntries entries =
      read_dense_entries(call[at.ids], options.has_rows() ? &call[at.rows] : nullptr,
                         options.weighted ? &call[at.weights] : nullptr, options, table, scratch);
  Shape& leading = entries.shape;
  std::int64_t bag_size = 1;
  if (options.rows != RowFormat::kOnePerRow) {
    FL_CHECK(leading.rank() > 0, "expected ids with an axis to pool, found a scalar");
    bag_size = leading.back();
    leading.erase(leading.rank() - 1);
  }
  const auto* weights = static_cast<const Sum*>(entries.weights);
  const bool* kept = find_kept(options, table, entries.ids, weights, scratch);
  if (entries.mask != nullptr) kept = both_kept(kept, entries.mask, entries.ids, scratch);

  if (bag_size == 1 && kept == nullptr && !options.weighted) {
    column.ids = entries.ids.data();
    locate_rows(options, table, std::ssize(entries.ids), scratch, column);
  } else {
    const BagRows rows = equal_rows(leading.element_count(), bag_size, kept, scratch);
    fill_column(options, table, entries.ids.data(), weights, rows, scratch, column);
  }
  return std::move(leading);
}

constexpr BagDivisor divisor_of(Combiner combiner) {
  if (combiner == Combiner::kSum) return BagDivisor::kOne;
  return combiner == Combiner::kMean ? BagDivisor::kWeightSum : BagDivisor::kWeightNorm;
}

// The work is the ids times the width, which for very wide rows can far outgrow both. So those are
// pooled a stripe at a time, with the deadline checked in between.
constexpr std::int64_t kWidestUnchecked = 1024;

std::optional<kernels::BadId> pool_in_stripes(const Context& context,
                                              std::span<const BagColumn> columns,
                                              std::int64_t begin, std::int64_t end) {
  for (std::int64_t c = 0; c < std::ssize(columns); ++c) {
    const BagColumn& whole = columns[c];
    const std::size_t sum_bytes = size_of(sum_dtype(whole.table_dtype));
    for (std::int64_t first = 0; first < whole.width; first += kWidestUnchecked) {
      context.check_deadline();
      BagColumn stripe = whole;
      stripe.width = std::min(kWidestUnchecked, whole.width - first);
      stripe.table += first * size_of(whole.table_dtype);
      stripe.out = static_cast<std::byte*>(whole.out) + first * sum_bytes;
      if (whole.empty_row != nullptr) {
        stripe.empty_row = static_cast<const std::byte*>(whole.empty_row) + first * sum_bytes;
      }
      if (const auto bad = kernels::pool_bags({&stripe, 1}, begin, end)) return {{c, bad->id}};
    }
  }
  return std::nullopt;
}

}  // namespace

Shape prepare_bag(const Call& call, const BagOptions& options, const BagOperands& at,
                  Scratch& scratch, BagColumn& column) {
  const EmbeddingTable table(call, at.first_shard, options);
  FL_CHECK(is_floating(table.dtype()), "expected a table of floats, found {}", table.dtype());
  column.divisor = divisor_of(options.combiner);
  column.divide_no_nan = options.divide_no_nan;
  Shape shape = visit(WideFloatTypes{}, sum_dtype(table.dtype()), [&]<typename Sum>() {
    return options.is_dense()
               ? prepare_dense_column<Sum>(call, options, at, table, scratch, column)
               : prepare_sparse_column<Sum>(call, options, at, table, scratch, column);
  });
  for (const std::int64_t size : table.first_shard().shape().dims().subspan(1))
    shape.push_back(size);
  return shape;
}

void pool(const Call& call, std::span<const BagColumn> columns, std::int64_t rows,
          std::span<const std::string> names) {
  if (rows == 0) return;
  double nanoseconds = 0;
  if (call.threads().size() > 1) {
    // Measured from cache: about 5 ns for a row of 64 floats, and 2 ns for a narrow one.
    for (const BagColumn& column : columns) {
      nanoseconds += static_cast<double>(column.first_entry(rows) + rows) *
                     (2 + 0.05 * static_cast<double>(column.width));
    }
  }
  const bool is_wide = std::ranges::any_of(
      columns, [](const BagColumn& column) { return column.width > kWidestUnchecked; });
  const auto pool_rows = [&](std::int64_t begin, std::int64_t end) {
    const auto bad = is_wide ? pool_in_stripes(call.context(), columns, begin, end)
                             : kernels::pool_bags(columns, begin, end);
    if (!bad) return;
    const std::int64_t table_rows = columns[bad->column].table_rows;
    if (names.empty()) refuse_id(bad->id, table_rows);
    fail(ErrorCode::kInvalidArgument, "{}: id {} is outside [0, {})", names[bad->column], bad->id,
         table_rows);
  };
  call.threads().parallel_for(rows, nanoseconds / static_cast<double>(rows), pool_rows);
}

Tensor run_bag(const Call& call, const BagOptions& options, const BagOperands& at) {
  Scratch scratch(call.context());
  BagColumn column;
  Shape shape = prepare_bag(call, options, at, scratch, column);
  const DType dtype = options.is_narrow() ? DType::kFloat32 : column.table_dtype;
  Tensor sums = call.context().allocate(sum_dtype(dtype), std::move(shape));
  column.out = sums.mutable_bytes();
  column.out_stride = column.width;
  if (column.width > 0) pool(call, {&column, 1}, sums.size() / column.width);
  if (sums.dtype() == dtype || (options.widen && !options.rounded)) return sums;
  const Tensor narrow = cast(call.context(), sums, dtype);
  return options.widen ? cast(call.context(), narrow, DType::kFloat32) : narrow;
}

}  // namespace fuseline::ops

#include "ops/features/crossing.h"

#include <absl/container/inlined_vector.h>

#include <limits>

#include "ops/budgeted.h"
#include "ops/deadline_checker.h"
#include "ops/features/rows.h"
#include "ops/strings/numbers.h"
#include "ops/strings/text.h"

namespace fuseline::ops {
namespace {

// Where a pick stands in one column.
struct Cursor {
  const std::int64_t* limits;
  const std::byte* values;
  std::int64_t position;

  template <typename T>
  T value() const {
    return reinterpret_cast<const T*>(values)[position];
  }
};

// Calls visit(cursors) for each pick in turn. The last column varies fastest.
template <typename Visit>
void for_each_pick(std::span<const CrossedColumn> columns, const Tensor& cross_limits,
                   const Context& context, const Visit& visit) {
  DeadlineChecker deadline(context);
  absl::InlinedVector<Cursor, 4> cursors;
  for (const CrossedColumn& column : columns) {
    cursors.push_back({column.limits.data<std::int64_t>().data(), column.values.bytes(), 0});
  }
  const auto limits = cross_limits.data<std::int64_t>();
  for (std::int64_t row = 0, pick = 0; row < limits.size(); ++row) {
    for (Cursor& cursor : cursors) cursor.position = row_start(cursor.limits, row);
    for (; pick < limits[row]; ++pick) {
      visit(std::span<const Cursor>(cursors));
      for (std::size_t i = cursors.size(); i-- > 0;) {
        if (++cursors[i].position < cursors[i].limits[row]) break;
        cursors[i].position = row_start(cursors[i].limits, row);
      }
      deadline.step(cursors.size());
    }
  }
}

}  // namespace

CrossedColumn dense_column(const Tensor& values, Context& context) {
  expect_rank(values, 2, "a dense column");
  return {values, even_limits(values.dim(0), values.dim(1), context)};
}

Tensor cross_limits(std::span<const CrossedColumn> columns, Context& context) {
  FL_CHECK(!columns.empty(), "expected at least one column to cross");
  const std::int64_t rows = columns[0].limits.size();
  for (const CrossedColumn& column : columns) {
    FL_CHECK(column.limits.size() == rows,
             "expected every crossed column to have {} rows, found {}", rows, column.limits.size());
    FL_CHECK(column.values.dtype() == DType::kString || column.values.dtype() == DType::kInt64,
             "expected strings or int64 to cross, found {}", column.values.dtype());
  }
  Tensor result = context.allocate(DType::kInt64, {rows});
  const auto out = result.mutable_data<std::int64_t>();
  DeadlineChecker deadline(context);
  for (std::int64_t row = 0, limit = 0; row < rows; ++row) {
    deadline.step(columns.size());
    std::int64_t picks = 1;
    bool overflows = false;
    for (const CrossedColumn& column : columns) {
      const std::int64_t* limits = column.limits.data<std::int64_t>().data();
      const std::int64_t length = limits[row] - row_start(limits, row);
      overflows = (__builtin_mul_overflow(picks, length, &picks) || overflows) && length > 0;
    }
    if (overflows || __builtin_add_overflow(limit, picks, &limit)) {
      fail(ErrorCode::kResourceExhausted, "the cross of row {} has too many values to count", row);
    }
    out[row] = limit;
  }
  return result;
}

Tensor fingerprints(const Tensor& values, Context& context) {
  if (values.dtype() != DType::kString) return values;
  Tensor hashes = context.allocate(DType::kInt64, values.shape());
  const auto texts = values.data<std::string_view>();
  std::int64_t* out = hashes.mutable_data<std::int64_t>().data();
  DeadlineChecker deadline(context);
  for (const std::string_view text : texts) {
    deadline.step(text.size());
    *out++ = fingerprint(text);
  }
  return hashes;
}

Buckets cross_buckets(std::int64_t count) {
  return Buckets(count > 0 ? count : std::numeric_limits<std::int64_t>::max());
}

Tensor cross_ids(std::span<const CrossedColumn> columns, const Tensor& limits,
                 std::optional<std::uint64_t> key, const Buckets& buckets, Context& context) {
  Tensor ids = context.allocate(DType::kInt64, {value_count(limits)});
  std::int64_t* out = ids.mutable_data<std::int64_t>().data();
  for_each_pick(columns, limits, context, [&](std::span<const Cursor> pick) {
    std::uint64_t hash = key ? *key : pick[0].value<std::int64_t>();
    for (const Cursor& cursor : pick.subspan(key ? 0 : 1)) {
      hash = chain_fingerprints(hash, cursor.value<std::int64_t>());
    }
    *out++ = buckets.of(hash);
  });
  return ids;
}

Tensor cross_strings(std::span<const CrossedColumn> columns, const Tensor& limits,
                     std::string_view separator, Context& context) {
  Tensor texts = context.allocate(DType::kString, {value_count(limits)});
  std::string_view* out = texts.mutable_data<std::string_view>().data();
  BudgetedString text;
  for_each_pick(columns, limits, context, [&](std::span<const Cursor> pick) {
    text.clear();
    for (std::size_t i = 0; i < pick.size(); ++i) {
      if (i > 0) text += separator;
      text += columns[i].values.dtype() == DType::kString
                  ? pick[i].value<std::string_view>()
                  : Digits(pick[i].value<std::int64_t>()).text();
    }
    *out++ = context.store_text(text);
  });
  return texts;
}

}  // namespace fuseline::ops

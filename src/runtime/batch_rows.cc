#include "runtime/batch_rows.h"

#include <algorithm>
#include <cstring>

#include "core/visit.h"
#include "ops/array/strided_copy.h"
#include "ops/index_operands.h"
#include "ops/weights/packed_constant.h"

namespace fuseline::runtime {
namespace {

using Kind = ir::RowLayout::Kind;

// The elements of one row lie in `count` runs of `length`, and in a batch each run is repeated.
struct Runs {
  std::int64_t count = 0;
  std::int64_t length = 0;
};

Runs runs_of(const Shape& one, const ir::RowLayout& layout) {
  const std::int64_t outer = layout.outer > 0 ? layout.outer : one[layout.axis] / layout.inner;
  const std::int64_t count = one.element_count(0, layout.axis) * outer;
  return {count, count > 0 ? one.element_count() / count : 0};
}

// Calls visit(i, step) for each element i of the runs after the first, which exceeds the same
// element of the run before by `step`. Stops when that returns false.
template <typename T, typename Visit>
bool each_later_number(std::span<const T> numbers, Runs runs, std::int64_t rows,
                       const ir::RowLayout& layout, std::int64_t columns, const Visit& visit) {
  for (std::int64_t run = 0; run < runs.count && runs.length > 0; ++run) {
    const std::int64_t first = run * rows * runs.length;
    const std::int64_t step =
        layout.kind == Kind::kPositions ? 1 : numbers[first + runs.length - 1];
    for (std::int64_t i = first + runs.length; i < first + rows * runs.length; ++i) {
      if (!visit(i, layout.column < 0 || i % columns == layout.column ? step : 0)) return false;
    }
  }
  return true;
}

bool is_repeated(const Tensor& batch, Runs runs, std::int64_t rows, const ir::RowLayout& layout) {
  if (layout.kind != Kind::kCopies) {
    return visit(IndexTypes{}, batch.dtype(), [&]<typename T>() {
      const std::span<const T> numbers = batch.data<T>();
      return each_later_number(
          numbers, runs, rows, layout, batch.shape().back(),
          [&](std::int64_t i, std::int64_t step) {
            return numbers[i] - static_cast<std::int64_t>(numbers[i - runs.length]) == step;
          });
    });
  }
  const std::int64_t later = (rows - 1) * runs.length;
  const std::int64_t bytes_each = ops::element_bytes(batch);
  for (std::int64_t run = 0; run < runs.count && later > 0; ++run) {
    const std::int64_t first = run * rows * runs.length;
    if (batch.dtype() == DType::kString) {
      const std::string_view* texts = batch.data<std::string_view>().data() + first;
      const auto is_same = [](std::string_view a, std::string_view b) {
        return a.size() == b.size() && (a.data() == b.data() || a == b);
      };
      if (!std::equal(texts, texts + later, texts + runs.length, is_same)) return false;
    } else {
      const std::byte* start = batch.bytes() + first * bytes_each;
      if (std::memcmp(start, start + runs.length * bytes_each, later * bytes_each) != 0)
        return false;
    }
  }
  return true;
}

// With `change` applied to the sizes that count rows. Undefined if that returns false for one.
template <typename Change>
Tensor with_sizes(const Tensor& sizes, const ir::RowLayout& layout, const Change& change) {
  if (layout.scaled == 0) return sizes;
  Tensor result = sizes.clone();
  return visit(IndexTypes{}, sizes.dtype(), [&]<typename T>() {
    const std::span<T> elements = result.mutable_data<T>();
    for (std::size_t i = 0; i < elements.size(); ++i) {
      if ((layout.scaled >> i & 1) != 0 && !change(elements[i])) return Tensor();
    }
    return result;
  });
}

// Of a value that holds `from` rows, if it held `to`.
Shape with_rows(Shape shape, const ir::RowLayout& layout, std::int64_t from, std::int64_t to) {
  FL_CHECK(layout.axis < shape.rank() && shape[layout.axis] % from == 0,
           "shape {} does not have {} rows on axis {}", shape, from, layout.axis);
  shape[layout.axis] = ops::checked_product(shape[layout.axis] / from, to);
  return shape;
}

ops::StridedView view_of_rows(const Shape& batch, const ir::RowLayout& layout, RowRange range) {
  const Runs runs = runs_of(with_rows(batch, layout, range.total, 1), layout);
  return {.sizes = {runs.count, range.count * runs.length},
          .strides = {range.total * runs.length, 1},
          .offset = range.first * runs.length};
}

Tensor without_first(const Tensor& splits) { return splits.view(1, {splits.size() - 1}); }

}  // namespace

Tensor repeat_row(const Context& context, const Tensor& one, const ir::RowLayout& layout,
                  std::int64_t rows) {
  if (layout.kind == Kind::kSizes) {
    const Tensor sizes = with_sizes(
        one, layout, [rows](auto& size) { return !__builtin_mul_overflow(size, rows, &size); });
    FL_CHECK(sizes.defined(), "the sizes {} overflow in {} rows", one, rows);
    return sizes;
  }
  if (layout.kind == Kind::kSplits) {
    const Tensor limits = repeat_row(context, without_first(one), {.kind = Kind::kLimits}, rows);
    Tensor splits = context.zeros(one.dtype(), {limits.size() + 1});
    std::copy_n(limits.bytes(), limits.byte_size(), splits.mutable_bytes() + size_of(one.dtype()));
    return splits;
  }

  Shape shape = with_rows(one.shape(), layout, 1, rows);
  const Runs runs = runs_of(one.shape(), layout);
  Tensor batch = ops::broadcast_to(context, one.reshaped({runs.count, 1, runs.length}),
                                   {runs.count, rows, runs.length})
                     .reshaped(std::move(shape));
  if (layout.kind == Kind::kCopies || rows == 1) return batch;
  visit(IndexTypes{}, batch.dtype(), [&]<typename T>() {
    const std::span<T> numbers = batch.mutable_data<T>();
    const bool fits = each_later_number<T>(
        numbers, runs, rows, layout, batch.shape().back(), [&](std::int64_t i, std::int64_t step) {
          return !__builtin_add_overflow(numbers[i - runs.length], step, &numbers[i]);
        });
    FL_CHECK(fits, "the positions in {} rows overflow {}", rows, batch.dtype());
  });
  return batch;
}

Tensor common_row(const Context& context, const Tensor& batch, const ir::RowLayout& layout,
                  std::int64_t rows) {
  if (layout.kind == Kind::kSizes) {
    return with_sizes(batch, layout, [rows](auto& size) {
      const bool divides = size % rows == 0;
      size /= rows;
      return divides;
    });
  }
  if (layout.kind == Kind::kSplits) {
    if (batch.size() == 0) return {};
    const Tensor limits = common_row(context, without_first(batch), {.kind = Kind::kLimits}, rows);
    return limits.defined() ? batch.view(0, {limits.size() + 1}) : Tensor();
  }

  if (layout.axis >= batch.rank() || batch.dim(layout.axis) % rows != 0) return {};
  const Runs runs = runs_of(with_rows(batch.shape(), layout, rows, 1), layout);
  if (!is_repeated(batch, runs, rows, layout)) return {};
  return read_rows(context, batch, layout, {0, 1, rows});
}

Tensor shape_with_rows(const Tensor& value, const ir::RowLayout& layout, std::int64_t from,
                       std::int64_t to) {
  return ops::shape_only(value.dtype(), with_rows(value.shape(), layout, from, to));
}

Tensor read_rows(const Context& context, const Tensor& batch, const ir::RowLayout& layout,
                 RowRange range) {
  return ops::read_view(context, batch, view_of_rows(batch.shape(), layout, range),
                        with_rows(batch.shape(), layout, range.total, range.count));
}

void write_rows(const Context& context, const Tensor& rows, const ir::RowLayout& layout,
                RowRange range, Tensor& batch) {
  const Shape shape = with_rows(rows.shape(), layout, range.count, range.total);
  if (!batch.defined()) batch = context.allocate(rows.dtype(), shape);
  FL_CHECK(batch.shape() == shape, "rows of shape {} do not fit {}", rows.shape(), batch.shape());
  ops::write_view(context, rows, view_of_rows(shape, layout, range), batch);
}

}  // namespace fuseline::runtime

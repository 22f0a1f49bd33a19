#include "eager/index_vectors.h"

#include <algorithm>
#include <limits>

#include "core/tensor_values.h"
#include "eager/convert.h"
#include "eager/functions/selection.h"
#include "eager/run_op.h"
#include "eager/trace/trace.h"
#include "fuseline/math.h"

namespace fuseline::eager {
namespace {

constinit const SharedOp kRange("Range"_op);
constinit const SharedOp kRaggedRange("RaggedRange"_op);
constinit const SharedOp kElement("StridedSlice"_op,
                                  [] { return ops::Attrs{{"shrink_axis_mask", 1}}; });
constinit const SharedOp kTail("StridedSlice"_op, [] { return ops::Attrs{{"end_mask", 1}}; });
constinit const SharedOp kHead("StridedSlice"_op, [] { return ops::Attrs{{"begin_mask", 1}}; });
constinit const SharedOp kColumn("StridedSlice"_op, [] {
  return ops::Attrs{{"begin_mask", 1}, {"end_mask", 1}, {"shrink_axis_mask", 2}};
});

Tensor ints(std::initializer_list<std::int64_t> numbers) { return Tensor::vector(numbers); }

Tensor sliced(const SharedOp& slice, const Tensor& vector, std::int64_t begin, std::int64_t end) {
  return apply(slice, vector, ints({begin}), ints({end}), ints({1}));
}

// Counts from the end if `position` is negative.
Size element_at(const Tensor& vector, std::int64_t position) {
  if (vector.is_traced()) return Size(sliced(kElement, vector, position, position + 1));
  const std::int64_t size = vector.size();
  FL_CHECK(position >= -size && position < size, "index {} is outside [0, {})", position, size);
  return vector.data<std::int64_t>()[position < 0 ? position + size : position];
}

}  // namespace

Tensor positions(const Size& first, const Size& limit) {
  return apply(kRange, first.tensor(), limit.tensor(), int_scalar(1));
}

Runs runs(const Tensor& starts, const Tensor& limits, const Size& step) {
  auto [splits, joined] = run_op<2>(kRaggedRange, {{starts, limits, step.tensor()}});
  return {std::move(splits), std::move(joined)};
}

Size element_of(const Tensor& vector, const Size& position) {
  return position.is_known() ? element_at(vector, position.number())
                             : Size(gather_rows(vector, position.tensor()));
}

Size last_of(const Tensor& vector) { return element_at(vector, -1); }

Size largest_of(const Tensor& vector, std::int64_t least) {
  if (vector.is_traced()) return Size(maximum(reduce_max(vector), least));
  for (const std::int64_t number : vector.data<std::int64_t>()) least = std::max(least, number);
  return least;
}

Tensor all_but_first(const Tensor& vector) { return sliced(kTail, vector, 1, 0); }
Tensor all_but_last(const Tensor& vector) { return sliced(kHead, vector, 0, -1); }

Tensor column_of(const Tensor& matrix, std::int64_t column) {
  return apply(kColumn, matrix, ints({0, column}), ints({0, column + 1}), ints({1, 1}));
}

Tensor as_index_dtype(const Tensor& numbers, DType dtype) {
  if (dtype == DType::kInt64) return numbers;
  FL_CHECK(dtype == DType::kInt32, "expected int32 or int64, found {}", dtype);
  require_each(numbers, less_equal(numbers, std::numeric_limits<std::int32_t>::max()),
               "a size must fit in int32");
  return cast_tensor(numbers, dtype);
}

bool are_known_same(const Tensor& a, const Tensor& b) {
  if (!a.is_traced() && !b.is_traced()) return identical(a, b);
  return a.is_traced() && b.is_traced() &&
         Trace::current().value_of(a) == Trace::current().value_of(b);
}

bool require_all(const Tensor& condition, std::string_view message) {
  if (!condition.is_traced()) return std::ranges::all_of(condition.data<bool>(), std::identity());
  require(condition, message);
  return true;
}

bool require_same(const Tensor& a, const Tensor& b, std::string_view message) {
  if (are_known_same(a, b)) return true;
  return (a.is_traced() || b.is_traced()) && require_equal(dims_of(a), dims_of(b), message) &&
         require_all(equal(a, b), message);
}

void require_each(const Tensor& numbers, const Tensor& condition, std::string_view message) {
  if (condition.is_traced() || numbers.is_traced()) return require(condition, message);
  const std::span<const bool> holds = condition.data<bool>();
  const auto failed = std::ranges::find(holds, false);
  FL_CHECK(failed == holds.end(), "{}, found {}", message,
           numbers.data<std::int64_t>()[failed - holds.begin()]);
}

void require_not_negative(const Tensor& numbers, std::string_view message) {
  if (numbers.is_traced()) return require(greater_equal(numbers, 0), message);
  for (const std::int64_t number : numbers.data<std::int64_t>()) {
    FL_CHECK(number >= 0, "{}, found {}", message, number);
  }
}

void require_sorted(const Tensor& vector, std::string_view message) {
  if (vector.is_traced()) {
    return require(less_equal(all_but_last(vector), all_but_first(vector)), message);
  }
  FL_CHECK(std::ranges::is_sorted(vector.data<std::int64_t>()), "{}", message);
}

}  // namespace fuseline::eager

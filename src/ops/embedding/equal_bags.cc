#include "ops/embedding/equal_bags.h"

#include <algorithm>
#include <cstring>

#include "ops/embedding/bag.h"

namespace fuseline::ops {
namespace {

// Smaller bags are pooled about as quickly as they are compared and copied.
constexpr std::int64_t kLeastIdsInEqualBags = 3;
// A bag that has more elements to add is left to the loop that checks the deadline.
constexpr std::int64_t kMostElementsInEqualBags = 1 << 24;

bool has_period(const void* bytes, std::size_t period, std::int64_t count) {
  const auto* first = static_cast<const std::byte*>(bytes);
  return std::memcmp(first, first + period, period * (count - 1)) == 0;
}

bool has_equal_bags(const kernels::BagColumn& column, std::int64_t bags, std::size_t sum_bytes) {
  const std::int64_t size = column.limits[0];
  for (std::int64_t bag = 1; bag < bags; ++bag) {
    if (column.limits[bag] - column.limits[bag - 1] != size ||
        column.ids[column.limits[bag - 1]] != column.ids[0]) {
      return false;
    }
  }
  return has_period(column.ids, size * sizeof(std::int64_t), bags) &&
         (column.weights == nullptr || has_period(column.weights, size * sum_bytes, bags));
}

}  // namespace

void pool_equal_bags_once(kernels::BagColumn& column, std::int64_t bags, Scratch& scratch) {
  const DType dtype = sum_dtype(column.table_dtype);
  if (bags < 2 || column.limits == nullptr || column.limits[0] < kLeastIdsInEqualBags ||
      column.width > kMostElementsInEqualBags / column.limits[0] ||
      !has_equal_bags(column, bags, size_of(dtype))) {
    return;
  }
  kernels::BagColumn first = column;
  first.out = scratch.hold(scratch.context().allocate(dtype, {column.width})).mutable_bytes();
  first.accumulate = false;
  if (kernels::pool_bags({&first, 1}, 0, 1)) return;  // The bad id will be met again.

  auto* zeros = scratch.allocate<std::int64_t>(bags);
  std::fill_n(zeros, bags, 0);
  column = {.table = reinterpret_cast<std::uintptr_t>(first.out),
            .row_bytes = column.width * static_cast<std::int64_t>(size_of(dtype)),
            .table_rows = 1,
            .width = column.width,
            .ids = zeros,
            .out = column.out,
            .out_stride = column.out_stride,
            .table_dtype = dtype,
            .accumulate = column.accumulate};
}

}  // namespace fuseline::ops

#include "kernels/matrix.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matrix.cc"
#include <hwy/foreach_target.h>
// Highway itself comes after foreach_target.h.
#include <hwy/highway.h>

#include "kernels/capabilities.h"

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::int64_t kSquare = 4;
// A transposition goes in strips, so that the lines it reads stay in cache until they are used up.
constexpr std::int64_t kStrip = 16;

HWY_INLINE void copy_elements(const MatrixView& from, MutableRows to) {
  for (std::int64_t r = 0; r < from.rows; ++r) {
    for (std::int64_t c = 0; c < from.columns; ++c) {
      to[r][c] = from.data[r * from.row_stride + c * from.column_stride];
    }
  }
}

HWY_INLINE void transpose_square(ConstRows from, MutableRows to) {
#if !FL_HAS_LANES
  copy_elements({from.data, kSquare, kSquare, 1, from.stride}, to);
#else
  const hn::FixedTag<float, kSquare> d;
  const auto first = hn::LoadU(d, from[0]);
  const auto second = hn::LoadU(d, from[1]);
  const auto third = hn::LoadU(d, from[2]);
  const auto fourth = hn::LoadU(d, from[3]);
  const auto even_front = hn::InterleaveLower(d, first, third);
  const auto even_back = hn::InterleaveUpper(d, first, third);
  const auto odd_front = hn::InterleaveLower(d, second, fourth);
  const auto odd_back = hn::InterleaveUpper(d, second, fourth);
  hn::StoreU(hn::InterleaveLower(d, even_front, odd_front), d, to[0]);
  hn::StoreU(hn::InterleaveUpper(d, even_front, odd_front), d, to[1]);
  hn::StoreU(hn::InterleaveLower(d, even_back, odd_back), d, to[2]);
  hn::StoreU(hn::InterleaveUpper(d, even_back, odd_back), d, to[3]);
#endif
}

void transpose_strip(const MatrixView from, const MutableRows to) {
  const std::int64_t rows = from.row_stride == 1 ? from.rows / kSquare * kSquare : 0;
  const std::int64_t columns = from.columns / kSquare * kSquare;
  for (std::int64_t r = 0; r < rows; r += kSquare) {
    for (std::int64_t c = 0; c < columns; c += kSquare) {
      transpose_square({from.data + r + c * from.column_stride, from.column_stride},
                       {to[r] + c, to.stride});
    }
  }
  copy_elements(from.slice_rows(0, rows).slice_columns(columns, from.columns - columns),
                to.from(0, columns));
  copy_elements(from.slice_rows(rows, from.rows - rows), to.from(rows));
}

void copy_matrix_impl(const MatrixView& from, MutableRows to) {
  if (from.rows == 0 || from.columns == 0) return;
  if (from.column_stride == 1) {
    for (std::int64_t r = 0; r < from.rows; ++r) {
      std::copy_n(from.data + r * from.row_stride, from.columns, to[r]);
    }
    return;
  }
  for (std::int64_t c = 0; c < from.columns; c += kStrip) {
    transpose_strip(from.slice_columns(c, std::min(kStrip, from.columns - c)), to.from(0, c));
  }
}

// Magnitudes are in the order of their bits, with NaN last. The compiler vectorises this.
float largest_magnitude_impl(ConstRows rows, std::int64_t count, std::int64_t width) {
  if (rows.stride == width) width *= std::exchange(count, 1);
  std::int32_t largest = 0;
  for (std::int64_t r = 0; r < count; ++r) {
    for (std::int64_t c = 0; c < width; ++c) {
      const std::int32_t bits = std::bit_cast<std::int32_t>(rows[r][c]) & 0x7FFFFFFF;
      largest = bits > largest ? bits : largest;
    }
  }
  return std::bit_cast<float>(largest);
}

// The compiler vectorises this for each target.
void add_products_impl(const float* HWY_RESTRICT a, const float* HWY_RESTRICT b, std::int64_t count,
                       float* HWY_RESTRICT sums) {
  for (std::int64_t i = 0; i < count; ++i) sums[i] += a[i] * b[i];
}

}  // namespace
}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fuseline::kernels {

HWY_EXPORT(copy_matrix_impl);
HWY_EXPORT(largest_magnitude_impl);
HWY_EXPORT(add_products_impl);

float largest_magnitude(ConstRows rows, std::int64_t count, std::int64_t width) {
  return HWY_DYNAMIC_DISPATCH(largest_magnitude_impl)(rows, count, width);
}

bool is_finite(const MatrixView& matrix) {
  return std::isfinite(
      largest_magnitude({matrix.data, matrix.row_stride}, matrix.rows, matrix.columns));
}

void copy_matrix(const MatrixView& from, MutableRows to) {
  HWY_DYNAMIC_DISPATCH(copy_matrix_impl)(from, to);
}

void add_products(const float* a, const float* b, std::int64_t count, float* sums) {
  HWY_DYNAMIC_DISPATCH(add_products_impl)(a, b, count, sums);
}

}  // namespace fuseline::kernels
#endif

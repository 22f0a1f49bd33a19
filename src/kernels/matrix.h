#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace fuseline::kernels {

// Floats that somebody else owns: element (r, c) is data[r * row_stride + c * column_stride].
struct MatrixView {
  const float* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 1;

  static MatrixView row_major(const float* data, std::int64_t rows, std::int64_t columns) {
    return {data, rows, columns, columns, 1};
  }

  MatrixView transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  MatrixView slice_rows(std::int64_t first, std::int64_t count) const {
    return {data + first * row_stride, count, columns, row_stride, column_stride};
  }
  MatrixView slice_columns(std::int64_t first, std::int64_t count) const {
    return {data + first * column_stride, rows, count, row_stride, column_stride};
  }
};

// Rows of adjacent floats, `stride` apart. A stride of 0 repeats one row.
template <typename T>
struct Rows {
  T* data = nullptr;
  std::int64_t stride = 0;

  T* operator[](std::int64_t row) const { return data + row * stride; }
  // What lies below and to the right of this element. Nothing, if these rows are absent.
  Rows from(std::int64_t row, std::int64_t column = 0) const {
    return data == nullptr ? *this : Rows{data + row * stride + column, stride};
  }
  // NOLINTNEXTLINE(google-explicit-constructor): as a pointer converts to a pointer to const.
  operator Rows<const T>() const { return {data, stride}; }
};

using ConstRows = Rows<const float>;
using MutableRows = Rows<float>;

// NaN if any element is.
float largest_magnitude(ConstRows rows, std::int64_t count, std::int64_t width);
inline float largest_magnitude(std::span<const float> values) {
  return largest_magnitude({values.data(), 0}, 1, std::ssize(values));
}

// For a matrix whose rows are adjacent floats.
bool is_finite(const MatrixView& matrix);

void copy_matrix(const MatrixView& from, MutableRows to);

// Copies a row, or writes zeros if `from` is null.
inline void copy_or_clear(const float* from, std::int64_t width, float* to) {
  if (from != nullptr) {
    std::copy_n(from, width, to);
  } else {
    std::fill_n(to, width, 0.0F);
  }
}

// sums[i] += a[i] * b[i]. The sums overlap neither factor.
void add_products(const float* a, const float* b, std::int64_t count, float* sums);

constexpr std::int64_t divide_up(std::int64_t count, std::int64_t unit) {
  return (count + unit - 1) / unit;
}
constexpr std::int64_t round_up(std::int64_t count, std::int64_t unit) {
  return divide_up(count, unit) * unit;
}

}  // namespace fuseline::kernels

#include "kernels/packed_weights.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "kernels/byte_panels.h"
#include "kernels/half_conversion.h"
#include "kernels/matmul_tiles.h"

namespace fuseline::kernels {
namespace {

bool have_same_bytes(std::span<const std::byte> a, std::span<const std::byte> b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

Tensor allocate_floats(std::int64_t count) {
  return Tensor::uninitialized(DType::kFloat32, {count});
}

// A panel at a time, through float32.
void pack_halves(const MatrixView& matrix, std::int64_t width, Float16* panels) {
  Tensor memory = allocate_floats(matrix.rows * width);
  const std::span<float> panel = memory.mutable_data<float>();
  for (std::int64_t column = 0; column < matrix.columns; column += width) {
    pack_panels(matrix.slice_columns(column, std::min(width, matrix.columns - column)),
                panel.data());
    narrow(panel, panels + column * matrix.rows);
  }
}

}  // namespace

PackedLayout PackedLayout::for_this_cpu(std::int64_t depth, std::int64_t columns,
                                        WeightFormat format) {
  // So few columns would leave most lanes of a wider panel empty.
  const bool is_narrow = format == WeightFormat::kFloat32 && columns < 4 && depth >= 16;
  return {.format = format,
          .depth = depth,
          .columns = columns,
          .panel_width = is_narrow ? 1 : kernels::panel_width()};
}

std::int64_t PackedLayout::byte_size() const {
  if (has_integers()) return byte_panels_size(*this);
  // A mask, as widths are powers of two and a division would show in the time of a small product.
  return depth * ((columns + panel_width - 1) & -panel_width) * weight_bytes(format);
}

PackedWeights::PackedWeights(const PackedLayout& layout, std::int64_t count, Tensor bytes)
    : layout_(layout), count_(count), bytes_(std::move(bytes)) {}

void PackedWeights::assign(const MatrixView& matrix, WeightFormat format) {
  layout_ = PackedLayout::for_this_cpu(matrix.rows, matrix.columns, format);
  count_ = 1;
  if (const std::int64_t size = layout_.byte_size(); !bytes_.defined() || bytes_.size() < size) {
    bytes_ = Tensor::uninitialized(DType::kUInt8, {size});
  }
  pack(0, matrix);
}

void PackedWeights::pack(std::int64_t index, const MatrixView& matrix) {
  const std::int64_t size = layout_.byte_size();
  if (size == 0) return;
  std::byte* const bytes = bytes_.mutable_bytes() + index * size;
  if (layout_.has_integers()) {
    pack_byte_panels(matrix, layout_, bytes);
  } else if (format() == WeightFormat::kFloat16) {
    pack_halves(matrix, layout_.panel_width, reinterpret_cast<Float16*>(bytes));
  } else if (layout_.is_by_columns()) {
    copy_matrix(matrix.transposed(), {reinterpret_cast<float*>(bytes), depth()});
  } else {
    pack_panels(matrix, reinterpret_cast<float*>(bytes));
  }
}

void PackedWeights::unpack(std::int64_t index, MutableRows to) const {
  if (layout_.has_integers()) {
    return unpack_byte_panels(BytePanels::of(*this, index), depth(), columns(), to);
  }
  const std::int64_t width = layout_.panel_width;
  const bool is_half = format() == WeightFormat::kFloat16;
  Tensor wide = allocate_floats(is_half ? depth() * width : 0);
  for (std::int64_t column = 0; column < columns(); column += width) {
    const void* panel = panel_row(index, column, 0);
    if (is_half) {
      const std::span<float> floats = wide.mutable_data<float>();
      widen({static_cast<const Float16*>(panel), floats.size()}, floats.data());
      panel = floats.data();
    }
    copy_matrix(
        {static_cast<const float*>(panel), depth(), std::min(width, columns() - column), width},
        to.from(0, column));
  }
}

std::span<const std::byte> PackedWeights::bytes() const {
  return {bytes_.bytes(), static_cast<std::size_t>(count_ * layout_.byte_size())};
}

bool operator==(const PackedWeights& a, const PackedWeights& b) {
  return a.layout_ == b.layout_ && a.count_ == b.count_ && have_same_bytes(a.bytes(), b.bytes());
}

double rounding_error(const MatrixView& matrix, WeightFormat format) {
  if (format == WeightFormat::kFloat32) return 0;
  constexpr std::int64_t kWidth = 32;
  Tensor memory = allocate_floats(matrix.rows * kWidth);
  const MutableRows rounded{memory.mutable_data<float>().data(), kWidth};
  PackedWeights packed;
  double worst = 0;
  for (std::int64_t first = 0; first < matrix.columns; first += kWidth) {
    const MatrixView part = matrix.slice_columns(first, std::min(kWidth, matrix.columns - first));
    packed.assign(part, format);
    packed.unpack(0, rounded);
    std::array<double, kWidth> errors{};
    std::array<double, kWidth> squares{};
    for (std::int64_t k = 0; k < part.rows; ++k) {
      for (std::int64_t n = 0; n < part.columns; ++n) {
        const double weight = part.data[k * part.row_stride + n * part.column_stride];
        errors[n] += (rounded[k][n] - weight) * (rounded[k][n] - weight);
        squares[n] += weight * weight;
      }
    }
    for (std::int64_t n = 0; n < part.columns; ++n) {
      if (!std::isfinite(errors[n])) return std::numeric_limits<double>::infinity();
      if (errors[n] > 0) worst = std::max(worst, errors[n] / squares[n]);
    }
  }
  return std::sqrt(worst);
}

}  // namespace fuseline::kernels

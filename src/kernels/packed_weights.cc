#include "kernels/packed_weights.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/matmul_tiles.h"

namespace fuseline::kernels {
namespace {

bool have_same_bytes(std::span<const std::byte> a, std::span<const std::byte> b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

}  // namespace

PackedLayout PackedLayout::for_this_cpu(std::int64_t depth, std::int64_t columns,
                                        WeightFormat format) {
  // So few columns would leave most lanes of a wider panel empty.
  const bool is_narrow = columns < 4 && depth >= 16;
  return {.format = format,
          .depth = depth,
          .columns = columns,
          .panel_width = is_narrow ? 1 : kernels::panel_width()};
}

std::int64_t PackedLayout::byte_size() const {
  // A mask, as widths are powers of two and a division would show in the time of a small product.
  return depth * ((columns + panel_width - 1) & -panel_width) * std::int64_t{sizeof(float)};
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
  if (depth() == 0 || columns() == 0) return;
  auto* panels = reinterpret_cast<float*>(bytes_.mutable_bytes() + index * layout_.byte_size());
  if (layout_.is_by_columns()) {
    copy_matrix(matrix.transposed(), {panels, depth()});
  } else {
    pack_panels(matrix, panels);
  }
}

void PackedWeights::unpack(std::int64_t index, MutableRows to) const {
  const std::int64_t width = layout_.panel_width;
  for (std::int64_t column = 0; column < columns(); column += width) {
    const float* panel = floats(index) + column * depth();
    copy_matrix({panel, depth(), std::min(width, columns() - column), width}, to.from(0, column));
  }
}

std::span<const std::byte> PackedWeights::bytes() const {
  return {bytes_.bytes(), static_cast<std::size_t>(count_ * layout_.byte_size())};
}

bool operator==(const PackedWeights& a, const PackedWeights& b) {
  return a.layout_ == b.layout_ && a.count_ == b.count_ && have_same_bytes(a.bytes(), b.bytes());
}

}  // namespace fuseline::kernels

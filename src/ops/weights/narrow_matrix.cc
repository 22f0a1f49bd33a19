// Cutting a matrix into parts, and rounding them. narrow_product.cc multiplies by them.
#include "ops/weights/narrow_matrix.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "core/check.h"
#include "core/interruption.h"
#include "core/weight_arena.h"
#include "ops/math/cast.h"

namespace fuseline::ops {
namespace {

kernels::SharedWeights pack_lasting(const kernels::MatrixView& weights,
                                    kernels::WeightFormat format) {
  const auto layout = kernels::PackedLayout::for_this_cpu(weights.rows, weights.columns, format);
  auto packed =
      std::make_shared<kernels::PackedWeights>(layout, 1, allocate_lasting(layout.byte_size()));
  packed->pack(0, weights);
  return packed;
}

// Neighbours that are too thin by themselves become one part.
Ints joined_widths(const Ints& widths, std::int64_t depth) {
  const bool are_sizes =
      std::ranges::all_of(widths, [&](std::int64_t width) { return width >= 0 && width <= depth; });
  if (!are_sizes || std::reduce(widths.begin(), widths.end()) != depth) return {depth};
  Ints joined;
  bool follows_thin = false;
  for (const std::int64_t width : widths) {
    if (width == 0) continue;
    const bool is_thin = width < kLeastNarrowTerms;
    if (!is_thin || !follows_thin) joined.push_back(0);
    joined.back() += width;
    follows_thin = is_thin;
  }
  return joined;
}

// A layer makes up for a large input, such as a price, with small weights. On one scale with the
// others that input would take all the levels, and its weights none. So each input is multiplied by
// the size of its weights, and then rounded in proportion to what it adds to the sums.
std::vector<float> equalising_gains(Precision precision, const kernels::MatrixView& weights) {
  constexpr double kMostRatio = 4;
  constexpr double kLeastFloat16 = 0x1p-17;  // With 7 of its bits left.
  const std::vector<double> sizes = row_sizes(weights);
  const auto [least, most] = std::ranges::minmax(sizes);
  const auto underflows = [](double size) { return size > 0 && size < kLeastFloat16; };
  const bool is_uneven = precision == Precision::kInt8 ? most > kMostRatio * least
                                                       : std::ranges::any_of(sizes, underflows);
  if (!is_uneven) return {};
  std::vector<float> gains;
  gains.reserve(sizes.size());
  for (const double size : sizes) {
    const bool counts = size / most >= std::numeric_limits<float>::min();
    gains.push_back(counts ? static_cast<float>(size / most) : 0);
  }
  return gains;
}

kernels::MatrixView divided(const kernels::MatrixView& weights, const std::vector<float>& gains,
                            Tensor& room) {
  room = Tensor::uninitialized(DType::kFloat32, {weights.rows, weights.columns});
  const kernels::MutableRows rows{room.mutable_data<float>().data(), weights.columns};
  kernels::copy_matrix(weights, rows);
  for (std::int64_t row = 0; row < weights.rows; ++row) {
    const float factor = gains[row] > 0 ? 1 / gains[row] : 0;
    for (float& weight : std::span(rows[row], weights.columns)) weight *= factor;
  }
  return kernels::MatrixView::row_major(rows.data, weights.rows, weights.columns);
}

// Gives the part its weights, unless there is a reason not to.
Reason round_part(Precision precision, kernels::MatrixView weights, NarrowMatrix::Part& part) {
  if (precision == Precision::kInt8 && weights.rows < kLeastNarrowTerms) {
    return "they are too few for a scale of their own";
  }
  std::vector<float> gains = equalising_gains(precision, weights);
  Tensor room;
  if (!gains.empty()) weights = divided(weights, gains, room);
  if (Reason reason = reason_not_to_round(precision, weights)) return reason;
  part.weights = pack_lasting(weights, narrow_format(precision));
  part.gains = std::move(gains);
  return std::nullopt;
}

}  // namespace

NarrowMatrix::NarrowMatrix(Precision precision, const kernels::MatrixView& weights,
                           const Ints& widths)
    : depth_(weights.rows),
      columns_(weights.columns),
      reason_(reason_not_to_narrow(precision, weights)) {
  std::vector<Part> wide;
  std::int64_t first = 0;
  std::int64_t wide_terms = 0;
  for (const std::int64_t width : reason_ ? Ints() : joined_widths(widths, depth_)) {
    Interruption::poll_current();
    const kernels::MatrixView rows = weights.slice_rows(first, width);
    Part part{.first = std::exchange(first, first + width)};
    if (Reason reason = round_part(precision, rows, part)) {
      reason_ = std::move(reason);
      wide_terms += width;
      wide.push_back({part.first, pack_lasting(rows, kernels::WeightFormat::kFloat32)});
    } else {
      parts_.push_back(std::move(part));
    }
  }
  if (parts_.empty()) {
    parts_.push_back({0, pack_lasting(weights, kernels::WeightFormat::kFloat32)});
  } else if (!wide.empty()) {
    parts_.insert(parts_.end(), wide.begin(), wide.end());
    reason_ = fmt::format("{} of its {} inputs stay wide: {}", wide_terms, depth_, *reason_);
  }
}

NarrowConstant::NarrowConstant(Precision precision, const Tensor& constant,
                               const MatrixStack& stack, Ints widths)
    : dtype(constant.dtype()), stack(stack), widths(std::move(widths)) {
  const Tensor floats = cast(Context(), constant, DType::kFloat32);
  for (std::int64_t i = 0; i < stack.count(); ++i) {
    const NarrowMatrix& matrix =
        matrices.emplace_back(precision, stack.matrix(floats, i), this->widths);
    if (!reason) reason = matrix.reason();
  }
  if (std::ranges::none_of(matrices, &NarrowMatrix::is_narrow)) matrices.clear();
}

}  // namespace fuseline::ops

#include "kernels/byte_panels.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace fuseline::kernels {
namespace {

constexpr std::int64_t kWidestPanel = 32;
// One value for each column of a panel. The compiler vectorises the loops over these.
using Lanes = std::array<float, kWidestPanel>;

// Rounding errors that add up along a column would all count against a row whose mean is not zero,
// as after a ReLU. So each weight is nudged against the errors so far, by too little to add much
// to its own.
constexpr float kFeedback = 1.0F / 16;
constexpr float kMostNudge = 0.2F;
// Four weights that were each rounded up by 0.5 + kMostNudge still add up to less than 3 more.
constexpr float kMostLevelUnrounded = kMostLevel - 2;
constexpr float kMostWeight = 127;

std::int64_t padded_columns(const PackedLayout& layout) {
  return (layout.columns + layout.panel_width - 1) & -layout.panel_width;
}

// Zeros where the panel has no weights.
std::array<Lanes, kOctet> read_octet(const MatrixView& panel, std::int64_t first) {
  std::array<Lanes, kOctet> octet{};
  for (std::int64_t k = 0; k < std::min(kOctet, panel.rows - first); ++k) {
    const float* row = panel.data + (first + k) * panel.row_stride;
    for (std::int64_t n = 0; n < panel.columns; ++n) octet[k][n] = row[n * panel.column_stride];
  }
  return octet;
}

// The least that keep each weight in 8 bits and each sum of four in 16.
Lanes least_scales(const MatrixView& panel, std::int64_t width) {
  // In quarters of a weight, whose sums cannot overflow.
  constexpr float kLeastBound = 1e-34F;  // So large that flushing denormals changes no sum.
  Lanes bounds;
  bounds.fill(kLeastBound);
  Lanes scales{};  // NaN once a weight is not finite.
  for (std::int64_t first = 0; first < panel.rows; first += kOctet) {
    const std::array<Lanes, kOctet> octet = read_octet(panel, first);
    for (const int half : {0, 2}) {
      for (std::int64_t n = 0; n < width; ++n) {
        float positive = 0;
        float negative = 0;
        float largest = 0;
        for (const int k : {0, 1, 4, 5}) {
          const float quarter = octet[half + k][n] / 4;
          positive += std::max(quarter, 0.0F);
          negative -= std::min(quarter, 0.0F);
          largest = std::max(largest, std::abs(quarter));
        }
        scales[n] += 0 * (positive + negative);
        bounds[n] = std::max(std::max(bounds[n], largest * (kMostLevelUnrounded / kMostWeight)),
                             std::max(positive, negative));
      }
    }
  }
  for (std::int64_t n = 0; n < width; ++n) scales[n] += bounds[n] * (4 / kMostLevelUnrounded);
  return scales;
}

void round_panel(const MatrixView& panel, std::int64_t width, const Lanes& scales,
                 std::int8_t* to) {
  constexpr float kRounder = 12582912;  // Adding it leaves no bits for a fraction.
  Lanes error{};
  for (std::int64_t first = 0; first < panel.rows; first += kOctet) {
    std::array<Lanes, kOctet> octet = read_octet(panel, first);
    for (Lanes& row : octet) {
      for (std::int64_t n = 0; n < width; ++n) {
        const float scaled = row[n] / scales[n];
        const float level = std::isnan(scaled) ? 0 : scaled;
        const float nudge = std::min(std::max(error[n] * kFeedback, -kMostNudge), kMostNudge);
        row[n] = level + nudge + kRounder - kRounder;
        error[n] += level - row[n];
      }
    }
    for (std::int64_t quad = 0; quad < kOctet; quad += kQuad) {
      for (std::int64_t n = 0; n < width; ++n) {
        for (std::int64_t k = 0; k < kQuad; ++k)
          *to++ = static_cast<std::int8_t>(octet[quad + k][n]);
      }
    }
  }
}

}  // namespace

BytePanels BytePanels::of(const PackedLayout& layout, const std::byte* bytes) {
  const std::int64_t depth = round_up(layout.depth, kOctet);
  const std::int64_t columns = padded_columns(layout);
  const auto* scales = reinterpret_cast<const float*>(bytes + depth * columns);
  return {reinterpret_cast<const std::int8_t*>(bytes),
          depth,
          layout.panel_width,
          scales,
          {scales + columns, columns}};
}

std::int64_t byte_panels_size(const PackedLayout& layout) {
  // A multiple of 4 for each column of a panel, so the next matrix starts at a whole vector too.
  const std::int64_t each = round_up(layout.depth, kOctet) +
                            (1 + byte_blocks(layout.depth)) * std::int64_t{sizeof(float)};
  return each * padded_columns(layout);
}

void pack_byte_panels(const MatrixView& matrix, const PackedLayout& layout, std::byte* bytes) {
  const BytePanels b = BytePanels::of(layout, bytes);
  const std::int64_t columns = padded_columns(layout);
  auto* const panels = reinterpret_cast<std::int8_t*>(bytes);
  auto* const all_scales = reinterpret_cast<float*>(bytes + b.depth * columns);
  for (std::int64_t column = 0; column < columns; column += b.width) {
    const MatrixView panel =
        matrix.slice_columns(column, std::min(b.width, matrix.columns - column));
    Lanes scales;
    scales.fill(1);
    if (layout.format == WeightFormat::kInt8) scales = least_scales(panel, b.width);
    round_panel(panel, b.width, scales, panels + column * b.depth);
    std::copy_n(scales.begin(), b.width, all_scales + column);
  }
  sum_columns(b, b.depth, columns, {all_scales + columns, columns});
}

void unpack_byte_panels(const BytePanels& b, std::int64_t depth, std::int64_t columns,
                        MutableRows to) {
  for (std::int64_t first = 0; first < columns; first += b.width) {
    for (std::int64_t k = 0; k < depth; ++k) {
      const std::int8_t* levels = &b.at(k, first);
      for (std::int64_t n = 0; n < std::min(b.width, columns - first); ++n) {
        to[k][first + n] = static_cast<float>(levels[n * kQuad]) * b.scales[first + n];
      }
    }
  }
}

void sum_columns(const BytePanels& b, std::int64_t terms, std::int64_t columns, MutableRows sums) {
  for (std::int64_t column = 0; column < columns; column += b.width) {
    for (std::int64_t block = 0; block < byte_blocks(terms); ++block) {
      std::array<std::int16_t, kWidestPanel * kQuad> parts{};
      const std::int64_t end = std::min(terms, (block + 1) * kByteBlock);
      for (std::int64_t k = block * kByteBlock; k < end; k += kQuad) {
        const std::int8_t* quads = &b.at(k, column);
        for (std::int64_t i = 0; i < b.width * kQuad; ++i) parts[i] += quads[i];
      }
      for (std::int64_t n = 0; n < b.width; ++n) {
        const std::int16_t* quad = &parts[n * kQuad];
        sums[block][column + n] = static_cast<float>(quad[0] + quad[1] + quad[2] + quad[3]);
      }
    }
  }
}

}  // namespace fuseline::kernels

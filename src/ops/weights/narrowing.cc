#include "ops/weights/narrowing.h"

#include <algorithm>
#include <cmath>

#include "core/check.h"
#include "kernels/byte_panels.h"
#include "kernels/matmul.h"

namespace fuseline::ops {
namespace {

template <typename Visit>
void for_each_weight(const kernels::MatrixView& weights, const Visit& visit) {
  for (std::int64_t row = 0; row < weights.rows; ++row) {
    const float* values = weights.data + row * weights.row_stride;
    for (std::int64_t column = 0; column < weights.columns; ++column) {
      visit(row, values[column * weights.column_stride]);
    }
  }
}

Reason reason_of_size(Precision precision, std::int64_t depth, std::int64_t columns) {
  constexpr std::int64_t kLeastColumns = 16;  // One panel.
  constexpr std::int64_t kLeastWeights = 4096;
  if (columns < kLeastColumns) return "it has too few outputs to gain";
  if (depth * columns < kLeastWeights) return "it is too small to gain";
  if (precision != Precision::kInt8) return std::nullopt;
  if (depth < kLeastNarrowTerms) return "it has too few inputs to gain";
  if (kernels::product_nanoseconds(depth, depth, columns, kernels::WeightFormat::kInt8) >
      kernels::product_nanoseconds(depth, depth, columns)) {
    return "this CPU is faster in float32";
  }
  return std::nullopt;
}

struct WeightCensus {
  explicit WeightCensus(const kernels::MatrixView& weights) {
    for_each_weight(weights, [&](std::int64_t /*row*/, float weight) {
      is_finite &= std::isfinite(weight);
      is_whole = is_whole && weight == std::trunc(weight);
      negative += weight < 0 ? 1 : 0;
      nonzero += weight != 0 ? 1 : 0;
    });
  }

  bool is_finite = true;
  bool is_whole = true;
  std::int64_t negative = 0;
  std::int64_t nonzero = 0;
};

// A small row suggests a large input, which would leave few levels for the others.
Reason reason_of_rows(const kernels::MatrixView& weights) {
  constexpr double kMostRatio = 16;
  std::vector<double> sizes = row_sizes(weights);
  std::erase(sizes, 0);
  if (sizes.empty()) return std::nullopt;
  std::ranges::sort(sizes);
  if (sizes[sizes.size() / 2] <= kMostRatio * sizes.front()) return std::nullopt;
  return "the weights of its inputs differ too much in size";
}

}  // namespace

Reason reason_not_to_narrow(Precision precision, const kernels::MatrixView& weights) {
  if (Reason reason = reason_of_size(precision, weights.rows, weights.columns)) return reason;
  const WeightCensus census(weights);
  if (!census.is_finite) return "a weight is not finite";
  // Such a product selects, copies or counts, and what reads it may need the exact result.
  if (census.is_whole && (precision == Precision::kInt8 ||
                          kernels::rounding_error(weights, narrow_format(precision)) > 0)) {
    return "its weights are whole numbers, whose products may have to be exact";
  }
  if (precision != Precision::kInt8) return std::nullopt;
  // A row is rounded on the scale of its largest input. That would drown an output which reads only
  // small ones, as a quiet band of a mel filter bank does.
  constexpr std::int64_t kLeastInputsEach = 8;
  if (census.negative == 0) return "no weight is negative, so it pools or filters its inputs";
  if (census.nonzero < kLeastInputsEach * weights.columns) {
    return "each output reads only a few inputs";
  }
  return std::nullopt;
}

Reason reason_not_to_round(Precision precision, const kernels::MatrixView& weights) {
  if (precision == Precision::kInt8) {
    float largest = 0;
    for_each_weight(weights, [&](std::int64_t /*row*/, float weight) {
      largest = std::max(largest, std::abs(weight));
    });
    if (largest > kernels::kLargestByteWeight)
      return "its weights are so large that sums could overflow";
  }
  // In the worst column. Normally distributed weights lose about 1% in int8, and 0.02% in float16.
  const double most = precision == Precision::kInt8 ? 0.05 : 0.005;
  const double error = kernels::rounding_error(weights, narrow_format(precision));
  if (error <= most) return std::nullopt;
  if (precision == Precision::kFloat16) return "its weights are outside the range of float16";
  return fmt::format("outliers would cost the weights of an output an error of {:.0f}%",
                     100 * error);
}

Reason reason_to_stay_wide(Precision precision, const kernels::MatrixView& weights) {
  Reason reason = reason_not_to_narrow(precision, weights);
  if (!reason && precision == Precision::kInt8) reason = reason_of_rows(weights);
  return reason ? reason : reason_not_to_round(precision, weights);
}

kernels::WeightFormat lossless_format(const kernels::MatrixView& weights) {
  using enum kernels::WeightFormat;
  // Weights that stay in cache gain 5% at batch 1, and lose 3% at batch 32.
  if (!kernels::outgrows_core(weights.rows, weights.columns) ||
      kernels::product_nanoseconds(1, weights.rows, weights.columns, kFloat16) >
          kernels::product_nanoseconds(1, weights.rows, weights.columns)) {
    return kFloat32;
  }
  for (std::int64_t row = 0; row < weights.rows; ++row) {
    for (std::int64_t column = 0; column < weights.columns; ++column) {
      const float weight = weights.data[row * weights.row_stride + column * weights.column_stride];
      if (!std::isfinite(weight) || static_cast<float>(Float16(weight)) != weight) return kFloat32;
    }
  }
  return kFloat16;
}

std::vector<double> row_sizes(const kernels::MatrixView& weights) {
  std::vector<double> sizes(weights.rows);
  for_each_weight(weights, [&](std::int64_t row, double weight) { sizes[row] += weight * weight; });
  for (double& size : sizes) size = std::sqrt(size / static_cast<double>(weights.columns));
  return sizes;
}

}  // namespace fuseline::ops

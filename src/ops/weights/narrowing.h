#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fuseline/precision.h"
#include "kernels/packed_weights.h"

// Which weights are worth narrowing, judged from the weights alone. No precision here is kExact.
namespace fuseline::ops {

using Reason = std::optional<std::string>;

// An 8-bit product over fewer terms spends on rounding and scaling what it saves.
inline constexpr std::int64_t kLeastNarrowTerms = 32;

constexpr kernels::WeightFormat narrow_format(Precision precision) {
  return precision == Precision::kInt8 ? kernels::WeightFormat::kInt8
                                       : kernels::WeightFormat::kFloat16;
}

// The product would gain nothing, or is not one that a rounding error suits.
Reason reason_not_to_narrow(Precision precision, const kernels::MatrixView& weights);
// Rounding would change the weights too much.
Reason reason_not_to_round(Precision precision, const kernels::MatrixView& weights);
// Either of those, for a product that takes its weights as they are.
Reason reason_to_stay_wide(Precision precision, const kernels::MatrixView& weights);

// For an exact load: float16 if that changes no weight, as in a mixed-precision model, and is
// faster. Products then give the same bits as in float32.
kernels::WeightFormat lossless_format(const kernels::MatrixView& weights);

// The RMS of each row, which is how much each term of a product counts.
std::vector<double> row_sizes(const kernels::MatrixView& weights);

}  // namespace fuseline::ops

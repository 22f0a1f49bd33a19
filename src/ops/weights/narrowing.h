#pragma once

#include <optional>
#include <string>

#include "fuseline/precision.h"
#include "kernels/matrix.h"

namespace fuseline::ops {

// Why a product with these weights would gain nothing at this precision, or lose too much. It is
// judged from the weights alone. `precision` is not kExact.
std::optional<std::string> reason_to_stay_wide(Precision precision,
                                               const kernels::MatrixView& weights);

}  // namespace fuseline::ops

#pragma once

#include <string>

#include "diagnostics/comparison.h"
#include "diagnostics/input_source.h"

namespace fuseline::cli {

// `fuseline verify`. Returns whether the fused and the unfused model agree. With a precision, it
// measures the narrowed model against the exact one, and they need agree only if a tolerance is
// given.
bool verify(const std::string& path, const LoadOptions& load,
            const diagnostics::InputOptions& inputs,
            const diagnostics::ToleranceOptions& tolerance);

}  // namespace fuseline::cli

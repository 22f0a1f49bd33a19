#pragma once

#include <string>
#include <vector>

#include "graph/extensions.h"

namespace fuseline::extension {

OpEntry kernel_entry(const std::string& extension, const std::string& name, Kernel kernel);

// Runs it, or records it if an input is traced.
std::vector<Tensor> call_kernel(const OpEntry& entry, const std::vector<Tensor>& inputs,
                                const Attributes& attributes);

}  // namespace fuseline::extension

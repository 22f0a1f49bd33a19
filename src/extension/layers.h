#pragma once

#include <string>

#include "graph/extensions.h"

namespace fuseline::extension {

// `state_sizes` is empty unless it is a cell.
LayerEntry layer_entry(const std::string& label, LayerFunction function, StateSizes state_sizes);

}  // namespace fuseline::extension

#pragma once

#include "import/lowering.h"

namespace fuseline::importer {

// For the reads of a Recommenders Addons table that differ from TensorFlow's. Null for any other
// op.
LowerFunction find_addons_lowering(std::string_view op);

}  // namespace fuseline::importer

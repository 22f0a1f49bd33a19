#pragma once

#include "fuseline/precision.h"

namespace fuseline::ops {

// What a load asks of lowering.
struct Precisions {
  Precision products = Precision::kExact;
  Precision tables = Precision::kExact;  // Retrieval indexes too.
};

}  // namespace fuseline::ops

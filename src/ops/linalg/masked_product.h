#pragma once

#include "ops/linalg/product_operand.h"
#include "ops/row_mask.h"

namespace fuseline::ops {

// As kernels::multiply(), for a product that is not empty. The rows that the mask skips become
// zeros, unless it is quicker to compute them.
void multiply_live_rows(const Context& context, const RowMask& mask,
                        const kernels::Product& product, ProductWeights w);

}  // namespace fuseline::ops

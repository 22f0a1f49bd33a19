#pragma once

#include "kernels/matmul.h"

namespace fuseline::kernels {

// Whether a product with a b of this size could ever gain from what follows.
bool may_share_columns(std::int64_t depth, std::int64_t columns);

// As multiply(), but where a has columns that are the same in every row, as a user's are
// among candidates, their share of the sums is computed once. A row's result may so depend on the
// other rows by rounding, though not on the number of threads.
void multiply_sharing_columns(const Context& context, const Product& product,
                              const PackedWeights& b);

}  // namespace fuseline::kernels

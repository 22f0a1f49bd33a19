#pragma once

#include <cstdint>

#include "kernels/embedding_bag.h"
#include "ops/embedding/scratch.h"

namespace fuseline::ops {

// If the column's bags are all equal, as a user's are among candidates, pools the first and makes
// the column a lookup of that one result. The bits stay the same.
void pool_equal_bags_once(kernels::BagColumn& column, std::int64_t bags, Scratch& scratch);

}  // namespace fuseline::ops

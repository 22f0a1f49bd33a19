#pragma once

#include "fuseline/tensor.h"

namespace fuseline::eager {

// What a trace keeps of a tensor: the same elements, in memory that nobody can change. A large one
// is shared with every trace that has its equal, so that a table is copied once at most.
Tensor snapshot_of(const Tensor& tensor);

}  // namespace fuseline::eager

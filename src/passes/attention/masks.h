#pragma once

#include <vector>

#include "passes/attention/view.h"

namespace fuseline::passes::attention {

// Bools, or numbers that are 0 or 1.
struct Flags {
  View view;
  bool kept_flag = true;
};

// Whether the way that it is made proves that each element is 0 or 1.
bool is_binary(const ir::Value& value);

// The masks that `mask` is the conjunction of, as small as they were before they were repeated and
// joined: a padding mask has no axis for the queries, and a causal one none for the batch.
std::vector<Flags> factors_of(const Flags& mask, const CoveredSizes& covered,
                              std::int64_t stacked_heads);

}  // namespace fuseline::passes::attention

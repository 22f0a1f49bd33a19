#pragma once

#include <absl/container/flat_hash_set.h>

#include <utility>

#include "graph/graph.h"

namespace fuseline::passes::mixed {

// A softmax gives no weight to a score with a penalty of this size, so it is a mask.
inline constexpr double kLeastPenalty = 8192;

// Which of a graph's 16-bit work is done in float32.
//
// A value that a product has a part in is approximate: its last digits differ between runtimes.
// Any other is exact. Wherever the digits of a value matter, as to a comparison, a cast to an
// integer or an output, an approximate one is rounded, and an exact one is computed step by step in
// 16 bits as the graph says. So are the exact values that may overflow, and lookups in 16-bit
// tables. A graph with no product is therefore left as it is.
struct WideningPlan {
  absl::flat_hash_set<const ir::Node*> nodes;
  // Outputs of loops and branches: floats, and lists.
  absl::flat_hash_set<const ir::Value*> carried;
  // The operands of `nodes` that are added to the scores of a softmax, and may hold penalties.
  absl::flat_hash_set<std::pair<const ir::Node*, int>> penalties;
};

WideningPlan plan_widening(const ir::Graph& graph);

}  // namespace fuseline::passes::mixed

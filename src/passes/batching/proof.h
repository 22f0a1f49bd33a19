#pragma once

#include <optional>
#include <string>

#include "graph/graph.h"

namespace fuseline::passes {

// Take some calls whose inputs agree on all sizes but the first, which is at least 1, and join the
// inputs on that axis. They can be batched if, whenever the batch succeeds with one output row for
// each input row, each call alone would have succeeded and given just its own rows.
struct BatchingProof {
  // Absent if that is proved. Otherwise what stands in the way, such as "Mean 'norm/mean'".
  std::optional<std::string> obstacle;
  // The graph has been given one more result, a bool. The proof is only for batches where it holds.
  bool has_guard = false;
};

BatchingProof prove_batching(ir::Graph& graph);

}  // namespace fuseline::passes

#pragma once

#include <optional>

#include "graph/graph.h"
#include "ops/embedding/bag_options.h"

namespace fuseline::passes::embedding {

// table[ids] for a constant matrix and ids of any shape, as an Embedding layer has it. It is also
// EmbeddingBag(ids, table) with these options.
struct DenseRead {
  ir::Operand ids;
  ir::Operand table;
  ops::BagOptions options;
  const ir::Node* gather;
};

std::optional<DenseRead> match_dense_read(ir::Operand rows);

}  // namespace fuseline::passes::embedding

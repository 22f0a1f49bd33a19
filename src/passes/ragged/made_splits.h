#pragma once

#include <optional>

#include "graph/graph.h"

namespace fuseline::passes::ragged {

// Row splits that an op of the graph made, such as a tokenizer. So they are sure to rise from 0 to
// the number of entries.
struct MadeSplits {
  ir::Operand rows;  // A vector with an element for each row.
  ir::Dims entries;  // The names that inference has for their number.

  ir::Dim row_count() const { return rows->type().dim(0); }
  bool ends_at(ir::Dim count) const;
};
std::optional<MadeSplits> as_made_splits(ir::Operand splits);

}  // namespace fuseline::passes::ragged

#pragma once

#include <optional>

#include "fuseline/signature.h"
#include "graph/graph.h"

namespace fuseline::passes {

// Where the records that a parser reads lie in other records.
struct RecordNesting {
  const ir::Node* outer;             // What reads those.
  std::optional<RecordFormat> list;  // Absent unless they are lists of documents.
  bool is_documents = false;         // Or else each list's context.
};

// Absent unless the parser's records are a field or feature that another op has read.
std::optional<RecordNesting> nesting_of(const ir::Node& parser);

}  // namespace fuseline::passes

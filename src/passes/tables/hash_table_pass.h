#pragma once

#include <string_view>

#include "graph/graph.h"
#include "ops/tables/table.h"

namespace fuseline::passes {

inline constexpr std::string_view kHashTableLookupPass = "HashTableLookupPass";

// Turns each lookup in a hash table of vectors into a search for the keys' rows and a gather of
// those. The embedding passes then take the gather like any other.
bool gather_from_hash_tables(ir::Graph& graph);

// What every absent key of a lookup gets. Undefined unless that is one row, which is known at load.
Tensor default_row(const ir::Node& find, const ops::Table& table);

}  // namespace fuseline::passes

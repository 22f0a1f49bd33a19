#pragma once

#include <span>

#include "passes/rewriter.h"

// A narrow table goes through the passes as a Widen, which is never folded and which they take for
// any other table. Then its readers take the Widen's operands in its place.
namespace fuseline::passes {

bool has_narrow_tables(const ir::Graph& graph);

// For canonicalisation. They make a Widen of Keras's quantised Embedding, and fold the lookup of
// constant ids.
std::span<const Rule> narrow_table_rules();

// Has each lookup and search read its narrow tables where they lie.
bool read_narrow_tables_in_place(ir::Graph& graph);

// Makes a constant of each Widen that is left, which would otherwise run in every call.
void widen_remaining_tables(ir::Graph& graph);

}  // namespace fuseline::passes

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "ops/embedding/bag_options.h"
#include "passes/embedding/idioms.h"

// A lookup is recognised from its core outwards, into a Lookup. No rule here edits the graph: each
// absorbs one wrapper, or leaves the Lookup as it was, which is then still a true account of its
// value.
namespace fuseline::passes::embedding {

// table[ids], with the table's rows widened and clipped as the options say.
struct TableRead {
  ir::Operands shards;
  ir::Operand ids;
  ops::Partition partition = ops::Partition::kDiv;
  std::optional<double> max_norm;
  bool widened = false;
};

// An EmbeddingBag that would give the same as some value of the graph.
struct Lookup {
  ops::BagOptions options;
  ir::Operand ids;
  ir::Operand rows;
  ir::Operand extent;
  ir::Operand weights;
  ir::Operands shards;

  // The segment op.
  ir::Node* core = nullptr;
  // What found the empty rows, if they are filled: a fill op, or TensorFlow 1.1's ListDiff.
  const ir::Node* empty_row_finder = nullptr;
  // The number of rows, as the graph computes it.
  std::optional<Size> row_count;
  // Values between the core and the result that have the result's shape.
  std::vector<ir::Value*> same_shape;
  // Why a wrapper that is usually absorbed still runs.
  std::string left_out;
};

// table_rules.cc: Unique, Gather, casts and max_norm.

// What `source[positions]` reads in the end.
TableRead trace_table_read(ir::Operand source, ir::Operand positions);
// What `rows` reads. Absent unless it is a gather of rows.
std::optional<TableRead> trace_table_rows(ir::Operand rows);
// If `rows` is nearly a clip or a sharded read: where it departs from one. Otherwise empty.
std::string why_not_table_rows(ir::Operand rows);

// shard_rules.cc: partition, gather from each shard, stitch.
std::optional<TableRead> match_sharded_read(ir::Operand rows);
std::string why_not_sharded(ir::Operand rows);

// entry_rules.cc: what happens to the ids, their rows and their weights on the way to the core.
void absorb_entry_wrappers(Lookup& lookup);
// Whether `flags` is a vector that is true for just the rows that were filled.
bool marks_filled_rows(const Lookup& lookup, ir::Operand flags);

// ragged_rules.cc: rows that were given by row splits.
void absorb_row_splits(Lookup& lookup);

// result_rules.cc: the core, and what happens to its result.

// The lookup that gives `value`, if there is one.
std::optional<Lookup> match_lookup(ir::Value* value);
// For a segment op over gathered rows that is no lookup: why not. Otherwise empty.
std::string why_not_a_lookup(const ir::Node& node);

}  // namespace fuseline::passes::embedding

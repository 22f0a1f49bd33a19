#pragma once

#include <vector>

#include "graph/graph.h"
#include "ops/embedding/narrow_table.h"

namespace fuseline::passes {

// An operand that its node only looks rows up in, or searches for the top k.
struct TableUse {
  ir::Node* node;
  int index;
  // The operand itself, or what a Transpose that nothing else reads makes it from.
  ir::Value* table;
  bool is_search = false;
  bool has_items_in_columns = false;
};

// Empty for most nodes, and for those that read narrow tables already.
std::vector<TableUse> table_uses_of(ir::Node& node);

// Whether the rows follow from constants and shapes alone, as those of a table of positions do.
bool reads_fixed_rows(const TableUse& use);

bool reads_only_shape_of_table(const ir::Node& node);

// Whether its elements are known at load: a constant, or a Widen of constants.
bool is_fixed_table(const ir::Value& value);

// In the root region, where every reader finds it.
ir::Value* add_widen(ir::Graph& graph, const ops::NarrowTable& table);

}  // namespace fuseline::passes

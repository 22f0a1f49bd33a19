#pragma once

#include <memory>

#include "fuseline/precision.h"
#include "graph/program.h"

namespace fuseline::passes {

// Puts a Widen (ops/embedding/narrow_table.h) in the place of each table that is worth narrowing. A
// table is a constant that its graph only looks a call's ids up in, or searches. So the answers of
// a graph never depend on the program's other graphs, though all share the narrow tables.
//
// Safe to use from several threads.
class TableNarrower {
 public:
  TableNarrower(Program& program, Precision precision);
  TableNarrower(const TableNarrower&) = delete;
  TableNarrower& operator=(const TableNarrower&) = delete;
  ~TableNarrower();

  // The program lets go of each original as soon as it is narrowed, unless a signature needs it.
  SelectedGraph graph_for(const Selection& selection);

  // For the tables that passes have made, or brought to light.
  void narrow(ir::Graph& graph);

 private:
  class State;

  Program& program_;
  std::unique_ptr<State> state_;  // Null at kExact.
};

}  // namespace fuseline::passes

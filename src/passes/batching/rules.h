#pragma once

#include <optional>
#include <vector>

#include "passes/batching/analysis.h"

// How the dependences of a node's results follow from its operands'. Each rule gives nothing if it
// does not apply.
namespace fuseline::passes::batching {

// A node without regions, of which some operand is not shared, and none that matters is mixed.
struct Site {
  const ir::Node& node;
  std::vector<const Dependence*> in;
  const ir::Types& out;  // As inferred for the batch.
  const ops::AxisMap& map;
  Symbols& symbols;
  std::vector<Guard>& guards;

  const Dependence& operator[](int operand) const { return *in[operand]; }
  int size() const { return static_cast<int>(in.size()); }
  ops::AxisMap::Use use(int operand) const { return map[ops::In(operand)].use; }
};

using Outcome = std::optional<Dependences>;

// The general rule, which reads the axis map and nothing else.
Outcome follow_labels(const Site& site);

// The others are about values, of which an axis map says nothing.

// Arithmetic on sizes, and assertions.
Outcome follow_sizes(const Site& site);
// Arithmetic on the row ids and row splits of sparse and ragged tensors.
Outcome follow_numbering(const Site& site);

}  // namespace fuseline::passes::batching

#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "graph/builder.h"
#include "import/saved/node.h"

namespace fuseline::importer {

// Builds the nodes whose ops an extension supplies.
//
// A function may read its inputs' sizes, but in a loop those are settled only once the loop is
// whole. So each node starts as a Kernel that infers its types by tracing, and finish() puts the
// last trace in its place.
class SuppliedNodes {
 public:
  std::vector<ir::Value*> add(const ir::Builder& builder, const SavedNode& node,
                              const ir::Operands& inputs);
  void finish(ir::Graph& graph);
  // A result of the wrong dtype may show only where it is read.
  [[noreturn]] void rethrow_with_suspects(const Error& error) const;

 private:
  class LatestTrace;

  std::vector<std::pair<ir::Node*, std::shared_ptr<LatestTrace>>> stand_ins_;
  std::set<std::string> unchecked_;  // Labels.
};

}  // namespace fuseline::importer

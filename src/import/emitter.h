#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "import/trace/draft.h"

namespace fuseline::importer {

class Resources;

// Whether a saved node can be imported, its attributes aside.
bool is_supported(const SavedNode& node);

// Throws for what cannot be imported: one error for all the ops that are not supported, or else
// one for all the placeholders that are not fed.
void expect_importable(const std::vector<const Step*>& scheduled);

// By resource_key(): the values that variables and tables start from, if those are no constants.
using StartingValues = std::map<std::string, ir::Value*>;

// Builds scheduled steps in the root of `graph`, and makes `results` its results. A feed that
// nothing reads may be null.
void emit(const std::vector<const Step*>& scheduled, const std::vector<ir::Value*>& feeds,
          const std::vector<Port>& results, Resources& resources, ir::Graph& graph,
          const StartingValues& state = {});

}  // namespace fuseline::importer

#pragma once

#include <vector>

#include "fuseline/signature.h"
#include "graph/graph.h"

namespace fuseline::passes {

// One feature, as one parser of a graph reads it.
struct ParsedFeature {
  FeatureSpec spec;
  const ir::Node* reader;  // What first reads the records: the parser, or what unpacks a list.
  const ir::Value* values;
  bool is_repeated;  // A record, step or document holds any number of items, and not just one.
  std::int64_t item_size;
};

// Left out are those whose names are only known at run time, and those of Examples that lie in
// other messages, unless these are lists of documents.
std::vector<ParsedFeature> parsed_features(const ir::Graph& graph);

// Each of them once, sorted by name.
std::vector<FeatureSpec> example_features(const ir::Graph& graph);

}  // namespace fuseline::passes

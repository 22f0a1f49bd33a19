#pragma once

#include <memory>
#include <string_view>

#include "graph/graph.h"

// Copying nodes from one graph to another. Constants share their elements.
namespace fuseline::ir {

// Copies the nodes of `source` in front of `position`, with `arguments` in place of its root's, and
// returns its results. Their types are inferred again, and their names start with `scope` and a
// slash, unless that is empty.
Operands inline_graph(const Graph& source, const Operands& arguments, Node& position,
                      std::string_view scope = {});

std::unique_ptr<Graph> copy_of(const Graph& source);

}  // namespace fuseline::ir

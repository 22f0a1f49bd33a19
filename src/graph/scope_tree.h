#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace fuseline::ir {

// Node names split at "/". Scopes name a fusion in reports; they never decide one.
class ScopeTree {
 public:
  ScopeTree() = default;
  explicit ScopeTree(const Graph& graph);

  void add(std::string_view node_name);

  // The nodes in a scope and in those below it. "" is the root.
  std::int64_t node_count(std::string_view scope) const;
  // The full names of the scopes directly below, sorted.
  std::vector<std::string> children(std::string_view scope) const;

 private:
  std::map<std::string, std::int64_t, std::less<>> node_counts_;
};

}  // namespace fuseline::ir

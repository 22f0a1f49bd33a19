#include "graph/scope_tree.h"

#include "base/scope_names.h"

namespace fuseline::ir {

ScopeTree::ScopeTree(const Graph& graph) {
  for (const Node* node : graph.root().all_nodes()) {
    if (!node->is("Const"_op)) add(node->name());
  }
}

void ScopeTree::add(std::string_view node_name) {
  std::string_view scope = node_name;
  do {
    scope = parent_scope(scope);
    auto found = node_counts_.find(scope);
    if (found == node_counts_.end()) found = node_counts_.emplace(scope, 0).first;
    ++found->second;
  } while (!scope.empty());
}

std::int64_t ScopeTree::node_count(std::string_view scope) const {
  const auto found = node_counts_.find(scope);
  return found != node_counts_.end() ? found->second : 0;
}

std::vector<std::string> ScopeTree::children(std::string_view scope) const {
  std::vector<std::string> children;
  for (auto at = node_counts_.upper_bound(scope);
       at != node_counts_.end() && at->first.starts_with(scope); ++at) {
    if (parent_scope(at->first) == scope) children.push_back(at->first);
  }
  return children;
}

}  // namespace fuseline::ir

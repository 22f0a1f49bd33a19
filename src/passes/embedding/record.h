#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/scope_names.h"
#include "graph/graph.h"

namespace fuseline::passes::embedding {

// An operand that is null, or that the saved graph has no name for, is not reported.
using Roles = std::vector<std::pair<std::string, ir::Operand>>;

// What `model.fusions` says of a bag that stands for the nodes from `first` to `last`.
inline Fusion bag_record(std::string_view pass, const ir::Node& first, const ir::Node& last,
                         const Roles& roles) {
  const std::string_view scope = common_scope(first.name(), last.name());
  Fusion record{.pass_name = std::string(pass),
                .op = "EmbeddingBag",
                .scope = std::string(scope.empty() ? last.name() : scope)};
  for (const auto& [role, operand] : roles) {
    if (!operand.name.empty()) record.inputs.push_back({role, std::string(operand.name)});
  }
  record.outputs.push_back({"output", std::string(last.output()->name())});
  return record;
}

}  // namespace fuseline::passes::embedding

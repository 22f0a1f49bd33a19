#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "fuseline/dtype.h"

namespace fuseline::importer {

// NodeDefs for the main graph, which call a function as the nodes of a signature do. Each method
// gives the node's name, and leaves a node that already has that name as it is.
class CallNodes {
 public:
  std::string placeholder(const std::string& name, DType dtype);
  std::string call(const std::string& name, std::string_view function,
                   const std::vector<std::string>& inputs);
  std::string identity(const std::string& name, const std::vector<std::string>& inputs);

  // As a GraphDef.
  std::string take() { return std::move(graph_); }

 private:
  std::string add(const std::string& name, std::string_view op,
                  const std::vector<std::string>& inputs, std::string_view attr = {},
                  const std::string& value = {});

  std::string graph_;
  std::set<std::string> names_;
};

}  // namespace fuseline::importer

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "fuseline/fusion.h"
#include "graph/graph.h"

namespace fuseline::runtime {

// The fusions, near misses and op counts that a Model reports.
struct Report {
  std::vector<Fusion> fusions;
  std::map<std::string, std::int64_t> fusion_counts;
  std::vector<NearMiss> declined;
  std::map<std::string, std::int64_t> op_counts;
};

Report report_on(const ir::Graph& graph);

}  // namespace fuseline::runtime

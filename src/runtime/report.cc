#include "runtime/report.h"

#include <set>
#include <tuple>

namespace fuseline::runtime {

Report report_on(const ir::Graph& graph) {
  Report report;
  std::set<std::tuple<std::string_view, std::string_view, std::string_view>> reported;
  for (const ir::Node* node : graph.root().all_nodes()) {
    // A fused elementwise chain counts as its ops, which are in its region.
    if (node->is_any({"Const"_op, "ElementwiseChain"_op})) continue;
    ++report.op_counts[std::string(node->is("Scan"_op) ? "While" : node->op_name())];
    const ir::Notes* notes = node->notes_if_any();
    if (notes == nullptr) continue;
    report.fusions.insert(report.fusions.end(), notes->fusions.begin(), notes->fusions.end());
    const std::optional<NearMiss>& miss = notes->near_miss;
    if (miss && reported.emplace(miss->pass_name, miss->scope, miss->reason).second) {
      report.declined.push_back(*miss);
    }
  }
  return report;
}

}  // namespace fuseline::runtime

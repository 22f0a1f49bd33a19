#include "runtime/report.h"

#include <set>
#include <tuple>

#include "ops/extension/kernel.h"

namespace fuseline::runtime {
namespace {

std::string_view reported_op(const ir::Node& node) {
  if (node.is("Kernel"_op)) return ops::kernel_in(node.attrs()).name;
  return node.is("Scan"_op) ? "While" : node.op_name();
}

bool is_fused(const ir::Node& node) {
  // Over one narrow table, it is only a gather.
  if (node.is("EmbeddingLookup"_op) && node.attrs().get<std::int64_t>("shards") == 1) return false;
  return node.traits().fused;
}

// One op may have several records, as a group has for its lookups.
void count_fusions(const ir::Node& node, std::map<std::string, std::int64_t>& counts) {
  bool is_counted = false;
  if (const ir::Notes* notes = node.notes_if_any()) {
    for (const Fusion& fusion : notes->fusions) {
      ++counts[fusion.op];
      is_counted = is_counted || fusion.op == node.op_name();
    }
  }
  if (!is_counted && is_fused(node)) ++counts[std::string(node.op_name())];
}

}  // namespace

Report report_on(const ir::Graph& graph) {
  Report report;
  std::set<std::tuple<std::string_view, std::string_view, std::string_view>> reported;
  for (const ir::Node* node : graph.root().all_nodes()) {
    count_fusions(*node, report.fusion_counts);
    // A fused elementwise chain counts as its ops, which are in its region.
    if (node->is_any({"Const"_op, "ElementwiseChain"_op})) continue;
    ++report.op_counts[std::string(reported_op(*node))];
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

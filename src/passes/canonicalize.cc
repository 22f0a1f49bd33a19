#include "passes/canonicalize.h"

#include <vector>

#include "passes/cleanup/cleanup.h"
#include "passes/narrow_tables/narrow_reads.h"
#include "passes/simplify/rules.h"
#include "passes/simplify/transposed_weights.h"

namespace fuseline::passes {
namespace {

// Merging lets rules prove more, and rules make more nodes alike. Each turn gains less.
constexpr int kMostTurns = 16;

std::vector<Rule> canonical_rules() {
  std::vector<Rule> rules{{"Transpose"_op, simplify::leave_transposing_to_products},
                          {kEveryOp, fold_constant}};
  for (const std::span<const Rule> group :
       {control_flow_rules(), narrow_table_rules(), simplification_rules()}) {
    rules.insert(rules.end(), group.begin(), group.end());
  }
  return rules;
}

}  // namespace

bool canonicalize(ir::Graph& graph) {
  static const std::vector<Rule> rules = canonical_rules();
  bool changed = apply_rules(graph, rules);
  for (int turn = 0; turn < kMostTurns && merge_common_subexpressions(graph); ++turn) {
    changed = true;
    if (!apply_rules(graph, rules)) break;
  }
  return changed;
}

}  // namespace fuseline::passes

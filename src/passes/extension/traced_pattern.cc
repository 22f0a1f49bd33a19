#include "passes/extension/traced_pattern.h"

#include <algorithm>
#include <set>

#include "graph/edit.h"
#include "passes/canonicalize.h"
#include "passes/extension/expression.h"

namespace fuseline::passes::scopes {
namespace {

// The search recurses once for each.
constexpr std::size_t kMostPatternNodes = 500;

using ValueSet = std::set<const ir::Value*>;

void add_sources(const ir::Value* value, ValueSet& sources) {
  if (value->constant() != nullptr || spells_known_sizes(*value)) return;
  if (!sources.insert(value).second) return;
  for (const ir::Operand& operand : expression_of(*value).operands) {
    add_sources(operand.value, sources);
  }
}

}  // namespace

bool spells_known_sizes(const ir::Value& value) {
  return value.node() != nullptr && value.constant() == nullptr && value.type().elements &&
         std::ranges::none_of(*value.type().elements, &ir::Dim::is_unknown);
}

TracedPattern::TracedPattern(const FusionEntry& entry, const ir::Types& operands)
    : graph_(entry.pattern(operands)) {
  canonicalize(*graph_);
  ir::restore_order(*graph_);
  const std::vector<ir::Node*> nodes = graph_->root().nodes();
  FL_CHECK(nodes.size() <= kMostPatternNodes, "{}: its pattern has {} ops, and may have {}",
           entry.label, nodes.size(), kMostPatternNodes);
  for (const ir::Node* node : nodes) {
    FL_CHECK(node->region_count() == 0,
             "{}: its pattern has a loop or a branch; write the pattern of one step", entry.label);
    FL_CHECK(node->purity() != ops::Purity::kRandom, "{}: its pattern draws random numbers",
             entry.label);
  }
  FL_CHECK(!results().empty(), "{}: its pattern has no result", entry.label);
  ValueSet all;
  std::size_t most = 0;
  for (const ir::Operand& result : results()) {
    ValueSet own;
    add_sources(result.value, own);
    FL_CHECK(own.size() > 1, "{}: a result of its pattern is not computed from the operands",
             entry.label);
    if (own.size() > most) anchor_ = result.value;
    most = std::max(most, own.size());
    all.merge(own);
  }
  for (const ir::Value* operand : this->operands()) {
    FL_CHECK(all.erase(operand) == 1, "{}: its pattern does not use the elements of '{}'",
             entry.label, entry.operands[operand->index()]);
  }
  size_ = static_cast<int>(all.size());
}

}  // namespace fuseline::passes::scopes

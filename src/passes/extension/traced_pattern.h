#pragma once

#include <memory>
#include <vector>

#include "graph/extensions.h"

namespace fuseline::passes::scopes {

// A fusion's pattern for operands of some types, in canonical form.
class TracedPattern {
 public:
  // Throws for one that cannot be matched, and says why.
  TracedPattern(const FusionEntry& entry, const ir::Types& operands);

  const std::vector<ir::Value*>& operands() const { return graph_->root().arguments(); }
  const ir::Operands& results() const { return graph_->root().results(); }
  // The result that is computed from the most ops. A search starts there.
  const ir::Value* anchor() const { return anchor_; }
  // How many values it computes.
  int size() const { return size_; }

 private:
  std::unique_ptr<ir::Graph> graph_;
  const ir::Value* anchor_ = nullptr;
  int size_ = 0;
};

// Whether it is shape arithmetic, which is matched by its elements and not by its ops.
bool spells_known_sizes(const ir::Value& value);

}  // namespace fuseline::passes::scopes

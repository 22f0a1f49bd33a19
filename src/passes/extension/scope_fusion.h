#pragma once

#include <vector>

#include "fuseline/fusion.h"
#include "graph/extensions.h"

namespace fuseline::passes {

// What extensions' passes report. A replacement may be any ops, which later passes rewrite in turn,
// so no node could be trusted to keep these.
struct Findings {
  std::vector<Fusion> fusions;
  std::vector<NearMiss> declined;
};

// Replaces each occurrence of the entry's pattern. Returns whether there was any.
bool fuse_scopes(ir::Graph& graph, const FusionEntry& entry, Findings& findings);

}  // namespace fuseline::passes

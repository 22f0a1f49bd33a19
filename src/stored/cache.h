#pragma once

#include <string>
#include <vector>

#include "graph/extensions.h"
#include "graph/program.h"
#include "ops/weights/precisions.h"

// The second part of a compiled file spares a load the passes. Nothing depends on it: where it does
// not match, the same is made again from the portable part.
namespace fuseline::stored {

// All that decides what the passes and lowering make of a graph: the engine's code, the SIMD target
// and these options. Empty, which matches nothing, where some of that code cannot be told from
// other code: if an extension has fusions, or the linker has left no hash of the engine.
std::string cache_key(std::vector<std::string> disabled_passes, ops::Precisions precisions,
                      const Extensions& extensions);

// A signature's graph after the passes, and what only the graph before them tells.
struct FusedGraph {
  SelectedGraph selected;
  std::vector<FeatureSpec> features{};
  bool needs_unfused_fallback = false;
};

}  // namespace fuseline::stored

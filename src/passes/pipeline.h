#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "passes/extension/scope_fusion.h"

namespace fuseline::passes {

struct Pass {
  std::string_view name;
  // Returns whether it changed the graph.
  bool (*run)(ir::Graph& graph);
  // An earlier pass that its changes may give more to do. The two then take turns.
  const Pass* feeds = nullptr;
  bool follows_extensions = false;  // Their passes run just before it.
};

// In the order that they run. A pass may appear more than once.
std::span<const Pass> standard_passes();
// Those that `disable_passes` takes, each once.
std::vector<std::string_view> standard_pass_names();

// The last of them. A compiled file caches a graph without it, as a reader could not check
// that an ElementwiseChain computes what its region says.
inline constexpr std::string_view kLastPass = "ElementwiseFusionPass";

// Runs one pass, and verifies the graph if it changed, blaming the pass for any fault.
bool run_pass(ir::Graph& graph, const Pass& pass);

// Whether optimize() may make this graph refuse an input that it accepts as it is. The passes over
// loops presume what is usual: that a loop takes a step, that its input has the batch of its state,
// and that a dropout rate is one number. The ops that they make refuse anything else.
bool needs_unfused_fallback(const ir::Graph& graph);

// Runs the standard passes and the extensions', but for those named, and canonicalises after each
// that changes the graph. Throws kInvalidArgument for a name that no pass has.
//
// With FUSELINE_PRINT_IR set to "all" or to a pass's name, prints the graph to stderr after it.
Findings optimize(ir::Graph& graph, const std::vector<std::string>& disabled = {},
                  const Extensions& extensions = {});
// Does the rest for a graph that was optimised without kLastPass.
void optimize_cached(ir::Graph& graph, const std::vector<std::string>& disabled);

}  // namespace fuseline::passes

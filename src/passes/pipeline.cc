#include "passes/pipeline.h"

#include <algorithm>
#include <cstdlib>

#include "core/messages.h"
#include "graph/edit.h"
#include "graph/evaluator.h"
#include "graph/scope_tree.h"
#include "graph/text.h"
#include "graph/verifier.h"
#include "passes/batching/row_plan.h"
#include "passes/canonicalize.h"
#include "passes/invalid_nodes.h"

namespace fuseline::passes {
namespace {

constexpr Pass kCanonicalize{"CanonicalizePass", canonicalize};

// Where in the model the nodes are, which shows what did not fuse sooner than their listing does.
void print_outline(const ir::ScopeTree& scopes, const std::string& scope, int levels) {
  for (const std::string& child : scopes.children(scope)) {
    fmt::print(stderr, "# {:6} {}\n", scopes.node_count(child), child);
    if (levels > 1) print_outline(scopes, child, levels - 1);
  }
}

void print_if_asked(const ir::Graph& graph, std::string_view stage) {
  const char* asked = std::getenv("FUSELINE_PRINT_IR");
  if (asked == nullptr || (asked != stage && asked != std::string_view("all"))) return;
  const ir::ScopeTree scopes(graph);
  fmt::print(stderr, "# after {}: {} nodes\n", stage, scopes.node_count(""));
  print_outline(scopes, "", /*levels=*/3);
  fmt::print(stderr, "{}", ir::print(graph, {.types = true, .names = true}));
}

void check_pass_names(const std::vector<std::string>& names, const Extensions& extensions) {
  std::vector<std::string_view> known = standard_pass_names();
  for (const FusionEntry* fusion : extensions.fusions()) known.emplace_back(fusion->pass_name);
  for (const std::string& name : names) {
    FL_CHECK(std::find(known.begin(), known.end(), name) != known.end(),
             "there is no pass '{}' to disable; the passes are {}", name,
             listing(known, known.size()));
  }
}

// Whether the graph is to stay as it is, so that it still refuses. The reason is recorded.
bool declines_whole(const ir::Graph& graph) {
  ir::Node* invalid = find_invalid_node(graph.root());
  if (invalid == nullptr) return false;
  invalid->notes().near_miss = {
      std::string(kCanonicalize.name), std::string(invalid->name()),
      fmt::format("nothing is fused, since {} cannot accept its operands", describe(*invalid))};
  return true;
}

}  // namespace

std::vector<std::string_view> standard_pass_names() {
  std::vector<std::string_view> names;
  for (const Pass& pass : standard_passes()) {
    if (std::ranges::count(names, pass.name) == 0) names.push_back(pass.name);
  }
  names.push_back(kRowBlocksPass);
  return names;
}

bool run_pass(ir::Graph& graph, const Pass& pass) {
  try {
    if (!pass.run(graph)) return false;
    ir::restore_order(graph);
    ir::verify(graph);
  } catch (const Error& error) {
    rethrow_at(error, pass.name);
  }
  graph.collect_garbage();
  return true;
}

bool needs_unfused_fallback(const ir::Graph& graph) {
  return std::ranges::any_of(graph.root().all_nodes(),
                             [](const ir::Node* node) { return node->is("While"_op); });
}

Findings optimize(ir::Graph& graph, const std::vector<std::string>& disabled,
                  const Extensions& extensions) {
  check_pass_names(disabled, extensions);
  const auto run_if_enabled = [&](const Pass& pass) {
    return std::find(disabled.begin(), disabled.end(), pass.name) == disabled.end() &&
           run_pass(graph, pass);
  };
  const auto changes_graph = [&](const Pass& pass) {
    if (!run_if_enabled(pass)) return false;
    if (pass.name != kCanonicalize.name) run_if_enabled(kCanonicalize);
    print_if_asked(graph, pass.name);
    return true;
  };
  // Runs a pass and those that it feeds, in turn, until none has anything left to do.
  const auto settle = [&](const Pass& last) {
    for (bool changed = true; changed;) {
      changed = false;
      for (const Pass* pass = &last; pass != nullptr; pass = pass->feeds)
        changed |= changes_graph(*pass);
    }
  };
  Findings findings;
  const auto run_extensions = [&] {
    for (const FusionEntry* fusion : extensions.fusions()) {
      if (std::ranges::count(disabled, fusion->pass_name) > 0) continue;
      if (!fuse_scopes(graph, *fusion, findings)) continue;
      run_if_enabled(kCanonicalize);
      print_if_asked(graph, fusion->pass_name);
    }
  };
  print_if_asked(graph, "import");
  if (!declines_whole(graph)) {
    for (const Pass& pass : standard_passes()) {
      if (pass.follows_extensions) run_extensions();
      if (changes_graph(pass) && pass.feeds != nullptr) settle(pass);
      // Canonicalisation may bring an invalid node to light.
      if (pass.name == kCanonicalize.name && declines_whole(graph)) break;
    }
  }
  print_if_asked(graph, "end");
  return findings;
}

void optimize_cached(ir::Graph& graph, const std::vector<std::string>& disabled) {
  if (find_invalid_node(graph.root()) != nullptr) return;
  for (const Pass& pass : {standard_passes().back(), kCanonicalize}) {
    if (std::ranges::count(disabled, pass.name) > 0 || !run_pass(graph, pass)) return;
  }
}

}  // namespace fuseline::passes

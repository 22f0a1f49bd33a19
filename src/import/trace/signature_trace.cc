#include "import/trace/signature_trace.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace fuseline::importer {
namespace {

// A call runs all of its function's assertions, also those on what a fed tensor inside it replaces.
void drop_effects_on_unfed_inputs(std::vector<const Step*>& effects) {
  absl::flat_hash_set<const Step*> unfed;
  for (const Step* step : schedule(effects)) {
    bool is_unfed = is_node(*step, Role::kPlaceholder);
    for_each_port(*step, [&](const Port& port) { is_unfed |= unfed.contains(port.step); });
    for (const Block* block : step->blocks) {
      for (const Step* effect : block->effects) is_unfed |= unfed.contains(effect);
    }
    if (is_unfed) unfed.insert(step);
  }
  std::erase_if(effects, [&](const Step* effect) { return unfed.contains(effect); });
}

}  // namespace

SignatureTrace::SignatureTrace(SavedGraph& saved_graph, const std::vector<TensorPath>& inputs,
                               const std::vector<TensorPath>& outputs, FlagReader read_flag)
    : tracer_(saved_graph, inputs, std::move(read_flag)) {
  for (const TensorPath& output : outputs) results_.push_back(tracer_.fetch(output));
  std::vector<const Step*> wanted(tracer_.effects().begin(), tracer_.effects().end());
  if (std::ranges::any_of(inputs, [](const TensorPath& input) { return !input.calls.empty(); })) {
    drop_effects_on_unfed_inputs(wanted);
  }
  for (const Port& result : results_) wanted.push_back(result.step);
  steps_ = schedule(wanted);
}

}  // namespace fuseline::importer

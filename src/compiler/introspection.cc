// What the tools ask of programs, models and the engine.
#include "compiler/compiler.h"
#include "compiler/internal.h"
#include "compiler/outline.h"
#include "keras/table.h"
#include "kernels/simd_targets.h"
#include "ops/registry.h"
#include "passes/canonicalize.h"
#include "passes/pipeline.h"
#include "runtime/compiled_model.h"
#include "runtime/profiler.h"
#include "runtime/within_memory.h"

namespace fuseline::internal {

GraphHints hints_of(Program& program, const LoadOptions& options) {
  return within_load_memory(CheckedLimits(options.limits), [&] {
    const SelectedGraph selected = program.graph_for(selection_in(options));
    passes::run_pass(*selected.graph, {"CanonicalizePass", passes::canonicalize});
    GraphHints hints = hints_of(*selected.graph);
    hints.signature = selected.signature;
    hints.inputs.resize(hints.signature.inputs.size());  // The others are of the state.
    return hints;
  });
}

Outlines outlines_of(Program& program, const LoadOptions& options) {
  return within_load_memory(CheckedLimits(options.limits), [&] {
    const SelectedGraph selected = program.graph_for(selection_in(options));
    Outlines outlines{.before_passes = outline_of(selected)};
    if (options.fuse) {
      passes::optimize(*selected.graph, options.disable_passes, Extensions(options.extensions));
    }
    outlines.after_passes = outline_of(selected);
    return outlines;
  });
}

DType narrowest_float(Program& program, const LoadOptions& options) {
  return within_load_memory(CheckedLimits(options.limits), [&] {
    const SelectedGraph selected = program.graph_for(selection_in(options));
    DType narrowest = DType::kFloat32;
    for (const ir::Node* node : selected.graph->root().all_nodes()) {
      if (node->is("Const"_op)) continue;
      for (const ir::Value* output : node->outputs()) {
        if (output->type().dtype == DType::kBFloat16) return DType::kBFloat16;
        if (output->type().dtype == DType::kFloat16) narrowest = DType::kFloat16;
      }
    }
    return narrowest;
  });
}

const TensorSpec* find_input(const Model& model, std::string_view key) {
  return model.compiled().find_input(key);
}

const std::optional<std::string>& batching_obstacle(const Model& model) {
  return model.compiled().parts().batching_obstacle;
}

TensorMap run_batch(const Model& model, const TensorMap& inputs, const RunOptions& options) {
  const Model::Compiled& compiled = model.compiled();
  return runtime::within_memory(compiled.parts().call_memory, "call_memory", [&] {
    return compiled.run(inputs, options, Model::Compiled::Calls::kBatch);
  });
}

TensorMap with_context(const Model& model, const TensorMap& inputs, const TensorMap& context) {
  const Model::Compiled& compiled = model.compiled();
  return runtime::within_memory(compiled.parts().call_memory, "call_memory",
                                [&] { return compiled.with_context(inputs, context); });
}

std::vector<StepTime> profile(const std::function<void()>& calls) {
  const runtime::Profiler profiler;
  calls();
  std::vector<StepTime> times;
  for (const auto& [name, op, runs, seconds] : profiler.steps()) {
    times.push_back({name, op, runs, seconds});
  }
  return times;
}

std::string_view simd_target() { return kernels::simd_targets().front().name; }

std::vector<OpListing> registered_ops() {
  std::vector<OpListing> listings;
  for (const auto& [family, spec] : ops::registered_ops()) {
    OpListing& listing = listings.emplace_back(OpListing{.family = std::string(family),
                                                         .name = std::string(spec->id.name()),
                                                         .is_internal = spec->traits.internal});
    for (const std::string_view alias : spec->traits.aliases) {
      if (!alias.empty()) listing.aliases.emplace_back(alias);
    }
    for (const ops::OperandSpec& operand : spec->traits.operands.all()) {
      listing.operands.push_back(std::string(operand.name) + (operand.is_variadic ? "..." : ""));
    }
  }
  return listings;
}

std::vector<OpListing> keras_layers() {
  std::vector<OpListing> listings;
  for (const keras::Family& family : keras::families()) {
    for (const keras::LayerSpec& layer : family.layers) {
      listings.push_back({.family = std::string(family.title), .name = std::string(layer.name)});
    }
  }
  return listings;
}

}  // namespace fuseline::internal

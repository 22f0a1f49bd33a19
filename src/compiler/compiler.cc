#include "compiler/compiler.h"

#include <algorithm>

#include "graph/copy.h"
#include "graph/verifier.h"
#include "passes/batching/proof.h"
#include "passes/batching/row_plan.h"
#include "passes/columns/example_features.h"
#include "passes/dense/dense_passes.h"
#include "passes/narrow_tables/narrow_reads.h"
#include "passes/pipeline.h"
#include "runtime/compiled_model.h"

namespace fuseline {
namespace {

std::vector<bool> flag_composite_parts(const Signature& signature) {
  std::vector<bool> flags;
  flags.reserve(signature.inputs.size());
  for (const TensorSpec& input : signature.inputs) {
    flags.push_back(std::ranges::any_of(signature.composite_inputs, [&](const CompositeSpec& spec) {
      return std::ranges::count(spec.parts, input.key) > 0;
    }));
  }
  return flags;
}

const StateVariable* first_variable(const GraphState& state) {
  if (!state.written.empty()) return state.written.data();
  return state.read.empty() ? nullptr : state.read.data();
}

void refuse_complex(const std::vector<TensorSpec>& specs, std::string_view side) {
  for (const TensorSpec& spec : specs) {
    if (!is_complex(spec.dtype)) continue;
    fail(ErrorCode::kUnimplemented,
         "{} '{}' is {}, but complex numbers are supported only inside a model: export its real "
         "and imaginary parts instead",
         side, spec.key, spec.dtype);
  }
}

runtime::Plan unfused_plan(const ir::Graph& graph) {
  if (!passes::has_narrow_tables(graph)) return runtime::make_unlowered_plan(graph);
  const std::unique_ptr<ir::Graph> copy = ir::copy_of(graph);
  passes::read_narrow_tables_in_place(*copy);
  return runtime::make_unlowered_plan(*copy);
}

ops::Precisions precisions_in(const LoadOptions& options) {
  const Precision products = options.precision.value_or(Precision::kExact);
  return {.products = products, .tables = options.table_precision.value_or(products)};
}

}  // namespace

Compiler::Compiler(std::shared_ptr<Program> program, const LoadOptions& options)
    : program_(std::move(program)),
      limits_(options.limits),
      threads_(options.threads ? *options.threads : ThreadPool::available_threads()),
      fuse_(options.fuse),
      disabled_passes_(options.disable_passes),
      precisions_(precisions_in(options)),
      tables_(*program_, precisions_.tables) {}

SelectedGraph Compiler::graph_for(const Selection& selection) {
  return tables_.graph_for(selection);
}

Model Compiler::compile(const Selection& selection) {
  SelectedGraph selected = graph_for(selection);
  ir::Graph& graph = *selected.graph;
  ir::verify(graph);
  refuse_complex(selected.signature.inputs, "input");
  refuse_complex(selected.signature.outputs, "output");
  Model::Compiled::Parts parts{.compiler = shared_from_this(),
                               .signatures = program_->signatures(),
                               .signature = std::move(selected.signature),
                               .features = passes::example_features(graph),
                               .saved_node_count = selected.saved_node_count,
                               .call_memory = limits_.call_memory,
                               .threads = threads_,
                               .selection = selection,
                               .state = std::move(selected.state)};
  if (fuse_) {
    if (passes::needs_unfused_fallback(graph)) {
      parts.unfused = std::make_unique<runtime::Executor>(unfused_plan(graph));
    }
    passes::optimize(graph, disabled_passes_);
    tables_.narrow(graph);
  }
  passes::run_pass(graph, {"reading narrow tables", passes::read_narrow_tables_in_place});
  passes::widen_remaining_tables(graph);
  if (precisions_.products == Precision::kInt8) passes::mark_input_parts(graph);
  parts.report = runtime::report_on(graph);
  const StateVariable* state = first_variable(parts.state);
  const passes::BatchingProof proof =
      state != nullptr ? passes::BatchingProof{fmt::format("the state '{}'", state->name)}
                       : passes::prove_batching(graph);
  parts.batching_obstacle = proof.obstacle;
  parts.has_batching_guard = proof.has_guard;
  std::vector<ir::RowPlan> row_plans;
  if (fuse_ && state == nullptr &&
      std::ranges::count(disabled_passes_, passes::kSharedRowsPass) == 0) {
    row_plans = passes::plan_rows(graph, flag_composite_parts(parts.signature));
  }
  if (std::ranges::count(disabled_passes_, passes::kRowBlocksPass) > 0) {
    for (ir::RowPlan& row_plan : row_plans) row_plan.stretches.clear();
  }
  runtime::Plan plan =
      runtime::make_plan(std::move(selected.graph), program_->weights(), precisions_);
  plan.row_plans = std::move(row_plans);
  parts.executor = std::make_unique<runtime::Executor>(std::move(plan));
  return Model(std::make_shared<const Model::Compiled>(std::move(parts)));
}

Selection selection_in(const LoadOptions& options) {
  return {.signature = options.signature, .inputs = options.inputs, .outputs = options.outputs};
}

}  // namespace fuseline

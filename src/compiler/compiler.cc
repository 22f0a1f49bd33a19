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

bool has_functions(const Extension& extension) {
  const Extension::Definition& given = extension.definition();
  return !given.ops.empty() || !given.layers.empty() || !given.activations.empty() ||
         !given.fusions.empty();
}

runtime::Plan unfused_plan(const ir::Graph& graph) {
  if (!passes::has_narrow_tables(graph)) return runtime::make_unlowered_plan(graph);
  const std::unique_ptr<ir::Graph> copy = ir::copy_of(graph);
  passes::read_narrow_tables_in_place(*copy);
  return runtime::make_unlowered_plan(*copy);
}

}  // namespace

Compiler::Compiler(std::shared_ptr<Program> program, const LoadOptions& options)
    : program_(std::move(program)),
      limits_(options.limits),
      threads_(options.threads ? *options.threads : ThreadPool::available_threads()),
      fuse_(options.fuse),
      disabled_passes_(options.disable_passes),
      extensions_(options.extensions),
      traces_extensions_(std::ranges::any_of(options.extensions, has_functions)),
      precisions_(precisions_in(options, *program_)),
      tables_(*program_, precisions_.tables) {}

stored::StoredProgram* Compiler::compiled_file() const {
  return dynamic_cast<stored::StoredProgram*>(program_.get());
}

MappedFiles Compiler::mapped_files() const {
  if (const auto* composed = dynamic_cast<const ComposedProgram*>(program_.get()))
    return composed->mapped_files();
  const auto file = std::dynamic_pointer_cast<stored::StoredProgram>(program_);
  return file != nullptr && file->is_mapped() ? MappedFiles{file} : MappedFiles();
}

SelectedGraph Compiler::graph_for(const Selection& selection) {
  // To narrow a compiled file's tables again would only read those that have stayed wide.
  stored::StoredProgram* file = compiled_file();
  const bool is_narrowed = file != nullptr && file->precisions({}, {}).tables == precisions_.tables;
  return is_narrowed ? file->graph_for(selection) : tables_.graph_for(selection);
}

std::optional<stored::FusedGraph> Compiler::cached_graph(const Selection& selection) const {
  stored::StoredProgram* file = compiled_file();
  return file != nullptr ? file->cached_graph(selection, cache_key()) : std::nullopt;
}

stored::FusedGraph Compiler::graph_to_fuse(const Selection& selection) {
  stored::FusedGraph prepared{graph_for(selection)};
  const ir::Graph& graph = *prepared.selected.graph;
  ir::verify(graph);
  prepared.features = passes::example_features(graph);
  prepared.needs_unfused_fallback = passes::needs_unfused_fallback(graph);
  return prepared;
}

passes::Findings Compiler::optimize(ir::Graph& graph, const std::vector<std::string>& disabled) {
  passes::Findings findings = passes::optimize(graph, disabled, extensions_);
  tables_.narrow(graph);
  return findings;
}

stored::FusedGraph Compiler::graph_to_cache(const Selection& selection) {
  if (auto cached = cached_graph(selection)) return std::move(*cached);
  stored::FusedGraph fused = graph_to_fuse(selection);
  std::vector<std::string> disabled = disabled_passes_;
  disabled.emplace_back(passes::kLastPass);
  optimize(*fused.selected.graph, disabled);
  return fused;
}

std::vector<StateVariable> Compiler::all_state(const GraphState& own) const {
  std::vector<StateVariable> all = program_->state_of_signatures();
  for (const StateVariable& written : own.written) {
    if (std::ranges::count(all, written.name, &StateVariable::name) == 0) all.push_back(written);
  }
  return all;
}

Model Compiler::compile(const Selection& selection) {
  std::optional<stored::FusedGraph> cached = fuse_ ? cached_graph(selection) : std::nullopt;
  const bool is_cached = cached.has_value();
  stored::FusedGraph prepared = is_cached ? std::move(*cached) : graph_to_fuse(selection);
  SelectedGraph& selected = prepared.selected;
  ir::Graph& graph = *selected.graph;
  refuse_complex(selected.signature.inputs, "input");
  refuse_complex(selected.signature.outputs, "output");
  Model::Compiled::Parts parts{.compiler = shared_from_this(),
                               .signatures = program_->signatures(),
                               .signature = std::move(selected.signature),
                               .features = std::move(prepared.features),
                               .saved_node_count = selected.saved_node_count,
                               .call_memory = limits_.call_memory,
                               .threads = threads_,
                               .selection = selection,
                               .state = std::move(selected.state)};
  if (fuse_ && prepared.needs_unfused_fallback) {
    parts.unfused = std::make_unique<runtime::Executor>(
        is_cached ? unfused_plan(*graph_for(selection).graph) : unfused_plan(graph));
  }
  passes::Findings findings;
  if (is_cached) {
    passes::optimize_cached(graph, disabled_passes_);
  } else if (fuse_) {
    findings = optimize(graph, disabled_passes_);
  }
  passes::run_pass(graph, {"reading narrow tables", passes::read_narrow_tables_in_place});
  passes::widen_remaining_tables(graph);
  if (precisions_.products == Precision::kInt8) {
    passes::take_out_position_terms(graph);
    passes::mark_input_parts(graph);
  }
  parts.report = runtime::report_on(graph);
  std::ranges::move(findings.fusions, std::back_inserter(parts.report.fusions));
  std::ranges::move(findings.declined, std::back_inserter(parts.report.declined));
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
  std::vector<ops::ReadyWeights> ready;
  if (stored::StoredProgram* file = compiled_file())
    ready = file->cached_weights(selection, cache_key());
  runtime::Plan plan = runtime::make_plan(std::move(selected.graph), program_->weights(),
                                          precisions_, std::move(ready));
  plan.row_plans = std::move(row_plans);
  parts.executor = std::make_unique<runtime::Executor>(std::move(plan));
  return Model(std::make_shared<const Model::Compiled>(std::move(parts)));
}

ops::Precisions precisions_in(const LoadOptions& options, const Program& program) {
  if (const auto* file = dynamic_cast<const stored::StoredProgram*>(&program)) {
    return file->precisions(options.precision, options.table_precision);
  }
  const Precision products = options.precision.value_or(Precision::kExact);
  return {.products = products, .tables = options.table_precision.value_or(products)};
}

Selection selection_in(const LoadOptions& options) {
  return {.signature = options.signature, .inputs = options.inputs, .outputs = options.outputs};
}

}  // namespace fuseline

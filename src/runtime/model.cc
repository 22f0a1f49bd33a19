#include "fuseline/model.h"

#include <algorithm>
#include <mutex>
#include <new>
#include <stdexcept>

#include "core/memory_budget.h"
#include "core/messages.h"
#include "graph/verifier.h"
#include "import/model_file.h"
#include "passes/columns/example_features.h"
#include "passes/pipeline.h"
#include "runtime/any_shapes.h"
#include "runtime/checked_limits.h"
#include "runtime/executor.h"
#include "runtime/fork_barrier.h"
#include "runtime/report.h"
#include "runtime/row_proof.h"
#include "runtime/rows/independence.h"

namespace fuseline {
namespace {

// What the signatures of one load have in common.
struct Source {
  Source(const std::string& path, const LoadOptions& options, const runtime::CheckedLimits& limits)
      : limits(limits),
        threads(options.threads ? *options.threads : ThreadPool::available_threads()),
        file(path,
             {.tags = options.tags, .asset_dirs = options.asset_dirs, .limits = options.limits}),
        fuse(options.fuse),
        disabled_passes(options.disable_passes) {}

  runtime::Plan plan(const ir::Graph& graph) {
    const std::lock_guard lock(prepared_mutex);
    return runtime::make_plan(graph, prepared);
  }

  runtime::CheckedLimits limits;
  ThreadPool threads;
  importer::ModelFile file;
  bool fuse;
  std::vector<std::string> disabled_passes;
  std::mutex prepared_mutex;
  ops::PreparedCache prepared;
};

// Runs body() within a limit on memory. Containers are outside that limit, and may still fail.
template <typename Body>
auto within_memory(std::int64_t limit, const char* name, const Body& body) {
  const MemoryBudget budget(limit, name);
  try {
    return body();
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::kResourceExhausted, "out of memory");
  } catch (const std::length_error&) {
    fail(ErrorCode::kResourceExhausted, "a size is too large for memory");
  }
}

template <typename Body>
auto within_load_memory(const runtime::CheckedLimits& limits, const Body& body) {
  return within_memory(limits.load_memory, "load_memory", body);
}

// A key may also be a tensor's name, with or without its ":0".
class KeyIndex {
 public:
  KeyIndex(const std::vector<TensorSpec>& specs, std::string_view side)
      : specs_(specs), side_(side) {
    for (std::size_t i = 0; i < specs.size(); ++i) positions_.emplace(specs[i].key, i);
    for (std::size_t i = 0; i < specs.size(); ++i) {
      const std::string_view key = specs[i].key;
      if (key.ends_with(":0")) positions_.emplace(key.substr(0, key.size() - 2), i);
    }
  }

  std::size_t position_of(std::string_view key) const {
    const auto found = positions_.find(key);
    FL_CHECK(found != positions_.end(), "the model has no {} '{}'; it has {}", side_, key,
             listed_keys(specs_));
    return found->second;
  }

 private:
  const std::vector<TensorSpec>& specs_;
  std::string_view side_;
  std::map<std::string_view, std::size_t> positions_;
};

void check_input(const TensorSpec& spec, const Tensor& given) {
  FL_CHECK(given.dtype() == spec.dtype, "input '{}': expected the dtype {}, found {}", spec.key,
           spec.dtype, given.dtype());
  FL_CHECK(is_compatible(spec.shape, given.shape()), "input '{}': expected the shape {}, found {}",
           spec.key, to_string(spec.shape), given.shape());
}

}  // namespace

struct Model::State {
  static std::shared_ptr<const State> compile(std::shared_ptr<Source> source,
                                              const importer::Selection& selection) {
    importer::ImportedGraph imported = source->file.import_graph(selection);
    ir::verify(*imported.graph);
    std::vector<FeatureSpec> features = passes::example_features(*imported.graph);
    std::unique_ptr<const runtime::Executor> unfused;
    if (source->fuse && passes::invites_presumptions(*imported.graph)) {
      unfused =
          std::make_unique<const runtime::Executor>(runtime::make_unprepared_plan(*imported.graph));
    }
    if (source->fuse) passes::optimize(*imported.graph, source->disabled_passes);
    return std::make_shared<const State>(std::move(source), std::move(imported),
                                         std::move(features), std::move(unfused));
  }

  State(std::shared_ptr<Source> source, importer::ImportedGraph imported,
        std::vector<FeatureSpec> features, std::unique_ptr<const runtime::Executor> unfused)
      : source(std::move(source)),
        signature(std::move(imported.signature)),
        inputs(signature.inputs, "input"),
        outputs(signature.outputs, "output"),
        features(std::move(features)),
        saved_node_count(imported.saved_node_count),
        report(runtime::report_on(*imported.graph)),
        obstacle_to_joining(runtime::obstacle_to_joining(*imported.graph)),
        executor(this->source->plan(*imported.graph)),
        unfused(std::move(unfused)) {}

  std::shared_ptr<const State> sibling(const importer::Selection& selection) const {
    const runtime::ForkBarrier barrier;
    return within_load_memory(source->limits, [&] { return compile(source, selection); });
  }

  TensorMap run(const TensorMap& given, const RunOptions& options) const;
  TensorMap run_on(const runtime::Executor& chosen, Context& context, const TensorMap& given,
                   const RunOptions& options) const;

  runtime::PlanSubset subset_for(const runtime::Plan& plan,
                                 const std::vector<std::string>& keys) const {
    std::vector<bool> wanted(signature.outputs.size());
    for (const std::string& key : keys) wanted[outputs.position_of(key)] = true;
    return runtime::subset_for(plan, std::move(wanted));
  }

  std::vector<Tensor> arguments_from(const TensorMap& given,
                                     const runtime::PlanSubset* subset) const {
    std::vector<Tensor> arguments(signature.inputs.size());
    for (const auto& [key, tensor] : given) {
      const std::size_t position = inputs.position_of(key);
      FL_CHECK(!arguments[position].defined(), "input '{}' is given twice", key);
      check_input(signature.inputs[position], tensor);
      arguments[position] = tensor;
    }
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const TensorSpec& spec = signature.inputs[i];
      if (!arguments[i].defined()) arguments[i] = spec.default_value;
      FL_CHECK(arguments[i].defined() || (subset != nullptr && !subset->arguments[i]),
               "input '{}' is missing: expected {}{}", spec.key, spec.dtype, to_string(spec.shape));
    }
    return arguments;
  }

  std::shared_ptr<Source> source;
  Signature signature;
  KeyIndex inputs;
  KeyIndex outputs;
  std::vector<FeatureSpec> features;
  std::int64_t saved_node_count;
  runtime::Report report;
  std::optional<std::string> obstacle_to_joining;
  runtime::Executor executor;
  // The graph as it was saved, for the calls that the passes presumed would not come. May be null.
  std::unique_ptr<const runtime::Executor> unfused;
};

Model Model::load(const std::string& path, const LoadOptions& options) {
  const runtime::CheckedLimits limits(options.limits);
  return within_load_memory(limits, [&] {
    const auto source = std::make_shared<Source>(path, options, limits);
    Model model(State::compile(
        source,
        {.signature = options.signature, .inputs = options.inputs, .outputs = options.outputs}));
    source->file.finish_reading();
    return model;
  });
}

Model Model::with_signature(const std::string& name) const {
  return Model(state_->sibling({.signature = name}));
}

const Model* AnyShapes::stand_in(const Model& declared, const TensorMap& inputs) const {
  const auto fits = [&](const TensorSpec& spec) {
    const auto given = inputs.find(spec.key);
    return given == inputs.end() || is_compatible(spec.shape, given->second.shape());
  };
  if (std::ranges::all_of(declared.inputs(), fits)) return nullptr;
  if (!is_compiled_) {
    const std::lock_guard lock(mutex_);
    try {
      if (!is_compiled_) {
        model_ = Model(
            declared.state_->sibling({.signature = declared.signature().name, .any_shapes = true}));
      }
    } catch (const Error& error) {
      // After any other error, the declared one says what it expected.
      if (error.code() == ErrorCode::kResourceExhausted ||
          error.code() == ErrorCode::kDeadlineExceeded) {
        throw;
      }
    }
    is_compiled_ = true;
  }
  return model_ ? &*model_ : nullptr;
}

const std::optional<std::string>& RowProof::obstacle(const Model& model) {
  return model.state_->obstacle_to_joining;
}

TensorMap Model::run(const TensorMap& inputs, const RunOptions& options) const {
  return within_memory(state_->source->limits.call_memory, "call_memory",
                       [&] { return state_->run(inputs, options); });
}

TensorMap Model::State::run(const TensorMap& given, const RunOptions& options) const {
  Context context({.threads = &source->threads,
                   .timeout_seconds =
                       options.timeout ? std::optional(options.timeout->count()) : std::nullopt});
  try {
    return run_on(executor, context, given, options);
  } catch (const Error& refusal) {
    if (!unfused || refusal.code() != ErrorCode::kInvalidArgument) throw;
    try {
      return run_on(*unfused, context, given, options);
    } catch (const Error& again) {
      if (again.code() != refusal.code()) throw;
    }
    throw;
  }
}

TensorMap Model::State::run_on(const runtime::Executor& chosen, Context& context,
                               const TensorMap& given, const RunOptions& options) const {
  std::optional<runtime::PlanSubset> wanted;
  if (options.outputs) wanted = subset_for(chosen.plan(), *options.outputs);
  const runtime::PlanSubset* subset = wanted ? &*wanted : nullptr;

  std::vector<Tensor> arguments = arguments_from(given, subset);
  std::vector<Tensor> results(signature.outputs.size());
  chosen.run(context, arguments, results, subset);

  TensorMap answers;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].defined()) answers.emplace(signature.outputs[i].key, std::move(results[i]));
  }
  return answers;
}

const Signature& Model::signature() const { return state_->signature; }
const std::vector<Signature>& Model::signatures() const {
  return state_->source->file.signatures();
}
const std::vector<FeatureSpec>& Model::features() const { return state_->features; }
const std::vector<Fusion>& Model::fusions() const { return state_->report.fusions; }
const std::vector<NearMiss>& Model::declined() const { return state_->report.declined; }
std::int64_t Model::saved_node_count() const { return state_->saved_node_count; }

const std::map<std::string, std::int64_t>& Model::op_counts() const {
  return state_->report.op_counts;
}

}  // namespace fuseline

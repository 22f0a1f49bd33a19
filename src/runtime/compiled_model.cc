#include "runtime/compiled_model.h"

#include "core/check.h"
#include "core/messages.h"
#include "runtime/context_inputs.h"

namespace fuseline {
namespace {

void check_input(const TensorSpec& spec, const Tensor& given) {
  FL_CHECK(!given.is_traced(),
           "input '{}' is traced, but a traced function has no state, and cannot call a session",
           spec.key);
  FL_CHECK(given.dtype() == spec.dtype, "input '{}': expected the dtype {}, found {}", spec.key,
           spec.dtype, given.dtype());
  FL_CHECK(is_compatible(spec.shape, given.shape()), "input '{}': expected the shape {}, found {}",
           spec.key, to_string(spec.shape), given.shape());
}

}  // namespace

Model::Compiled::KeyIndex::KeyIndex(const std::vector<TensorSpec>& specs, std::string_view side)
    : specs_(specs), side_(side) {
  for (std::size_t i = 0; i < specs.size(); ++i) positions_.emplace(specs[i].key, i);
  for (std::size_t i = 0; i < specs.size(); ++i) {
    const std::string_view key = specs[i].key;
    if (key.ends_with(":0")) positions_.emplace(key.substr(0, key.size() - 2), i);
  }
}

const TensorSpec* Model::Compiled::KeyIndex::find(std::string_view key) const {
  const auto found = positions_.find(key);
  return found != positions_.end() ? &specs_[found->second] : nullptr;
}

std::size_t Model::Compiled::KeyIndex::position_of(std::string_view key) const {
  const TensorSpec* spec = find(key);
  FL_CHECK(spec != nullptr, "the model has no {} '{}'; it has {}", side_, key, listed_keys(specs_));
  return spec - specs_.data();
}

Model::Compiled::Compiled(Parts parts)
    : parts_(std::move(parts)),
      inputs_(parts_.signature.inputs, "input"),
      outputs_(parts_.signature.outputs, "output") {}

TensorMap Model::Compiled::run(const TensorMap& inputs, const RunOptions& options, Calls calls,
                               std::span<Tensor> state) const {
  FL_CHECK(state.size() == parts_.state.written.size() + parts_.state.read.size(),
           "calls that have state cannot share a batch");
  Context context({.threads = &parts_.threads,
                   .timeout_seconds =
                       options.timeout ? std::optional(options.timeout->count()) : std::nullopt});
  try {
    return run_on(*parts_.executor, context, inputs, options, calls, state);
  } catch (const Error& refusal) {
    // Only the fused graph is proved to keep the calls of a batch apart.
    if (!parts_.unfused || calls == Calls::kBatch || refusal.code() != ErrorCode::kInvalidArgument)
      throw;
    try {
      return run_on(*parts_.unfused, context, inputs, options, calls, state);
    } catch (const Error& again) {
      if (again.code() != refusal.code()) throw;
    }
    throw;
  }
}

TensorMap Model::Compiled::run_one(const TensorMap& inputs, const RunOptions& options,
                                   std::span<Tensor> state) const {
  if (options.context.empty()) return run(inputs, options, Calls::kOne, state);
  return run(with_context(inputs, options.context), options, Calls::kOne, state);
}

TensorMap Model::Compiled::with_context(const TensorMap& inputs, const TensorMap& context) const {
  const Signature& signature = parts_.signature;
  TensorMap all;
  for (const auto& [key, tensor] : inputs) {
    const bool is_new = all.emplace(signature.inputs[inputs_.position_of(key)].key, tensor).second;
    FL_CHECK(is_new, "input '{}' is given twice", key);
  }
  const std::int64_t rows = runtime::rows_of_inputs(signature, all);
  for (const auto& [key, row] : context) {
    const TensorSpec& spec = signature.inputs[inputs_.position_of(key)];
    FL_CHECK(!all.contains(spec.key), "input '{}' is given both in the context and beside it", key);
    all.emplace(spec.key, runtime::repeat_context(signature, spec, row, rows));
  }
  return all;
}

TensorMap Model::Compiled::run_on(const runtime::Executor& executor, Context& context,
                                  const TensorMap& inputs, const RunOptions& options, Calls calls,
                                  std::span<Tensor> state) const {
  std::optional<runtime::PlanSubset> wanted;
  if (options.outputs) wanted = subset_for(executor.plan(), *options.outputs, calls);
  const runtime::PlanSubset* subset = wanted ? &*wanted : nullptr;

  const std::vector<TensorSpec>& outputs = parts_.signature.outputs;
  std::vector<Tensor> arguments = arguments_from(inputs, subset);
  // These are second handles, so that no op can overwrite the state in place.
  arguments.insert(arguments.end(), state.begin(), state.end());
  std::vector<Tensor> results(executor.plan().root.results.size());
  executor.run(context, arguments, results, subset);
  if (calls == Calls::kBatch && parts_.has_batching_guard) {
    FL_CHECK(results.back().item<bool>(), "a row that is all padding cannot be batched");
  }

  TensorMap answers;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (results[i].defined()) answers.emplace(outputs[i].key, std::move(results[i]));
  }
  for (std::size_t i = 0; i < parts_.state.written.size(); ++i) {
    state[i] = std::move(results[outputs.size() + i]);
  }
  return answers;
}

runtime::PlanSubset Model::Compiled::subset_for(const runtime::Plan& plan,
                                                const std::vector<std::string>& keys,
                                                Calls calls) const {
  std::vector<bool> wanted(parts_.signature.outputs.size());
  for (const std::string& key : keys) wanted[outputs_.position_of(key)] = true;
  wanted.resize(wanted.size() + parts_.state.written.size(), true);
  wanted.resize(plan.root.results.size(), calls == Calls::kBatch);  // The guard, if any.
  return runtime::subset_for(plan, std::move(wanted));
}

std::vector<Tensor> Model::Compiled::arguments_from(const TensorMap& inputs,
                                                    const runtime::PlanSubset* subset) const {
  const std::vector<TensorSpec>& specs = parts_.signature.inputs;
  std::vector<Tensor> arguments(specs.size());
  for (const auto& [key, tensor] : inputs) {
    const std::size_t position = inputs_.position_of(key);
    FL_CHECK(!arguments[position].defined(), "input '{}' is given twice", key);
    check_input(specs[position], tensor);
    arguments[position] = tensor;
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const TensorSpec& spec = specs[i];
    if (!arguments[i].defined()) arguments[i] = spec.default_value;
    FL_CHECK(arguments[i].defined() || (subset != nullptr && !subset->arguments[i]),
             "input '{}' is missing: expected {}{}", spec.key, spec.dtype, to_string(spec.shape));
  }
  return arguments;
}

}  // namespace fuseline

#include "fuseline/model_values.h"

#include <utility>

#include "eager/model_parts.h"

namespace fuseline {
namespace {

// Without a session, the model runs by itself.
ValueMap run_values(Session* session, const Model& model, const ValueMap& inputs,
                    const RunOptions& options) {
  const Signature& signature = model.signature();
  TensorMap flat;
  for (const auto& [key, value] : inputs) {
    if (eager::find_composite(signature.composite_inputs, key) == nullptr) {
      flat.emplace(key, eager::input_tensor(model, key, value));
    }
  }
  for (const CompositeSpec& spec : signature.composite_inputs) {
    const auto given = inputs.find(spec.key);
    if (given != inputs.end()) eager::add_input_parts(model, spec, given->second, flat);
  }
  RunOptions flat_options = options;
  if (options.outputs) flat_options.outputs = eager::flat_output_keys(signature, *options.outputs);

  const TensorMap parts =
      session != nullptr ? session->run(model, flat, flat_options) : model.run(flat, flat_options);
  ValueMap outputs;
  for (const CompositeSpec& spec : signature.composite_outputs) {
    Value whole = eager::composite_output(spec, parts);
    if (!whole.is_none()) outputs.emplace(spec.key, std::move(whole));
  }
  outputs.insert(parts.begin(), parts.end());
  return outputs;
}

}  // namespace

ValueMap run(const Model& model, const ValueMap& inputs, const RunOptions& options) {
  return run_values(nullptr, model, inputs, options);
}

ValueMap run(Session& session, const ValueMap& inputs, const RunOptions& options) {
  return run_values(&session, session.model(), inputs, options);
}

ValueMap run(Session& session, const Model& signature, const ValueMap& inputs,
             const RunOptions& options) {
  return run_values(&session, signature, inputs, options);
}

}  // namespace fuseline

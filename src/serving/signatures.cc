#include "serving/signatures.h"

#include <algorithm>

#include "compiler/internal.h"
#include "core/check.h"
#include "core/default_signature.h"
#include "core/messages.h"
#include "serving/sessions/fields.h"

namespace fuseline::serving {
namespace {

bool has_key(const std::vector<TensorSpec>& specs, std::string_view key) {
  return std::ranges::any_of(specs, [&](const TensorSpec& spec) { return spec.key == key; });
}

void check_example_signature(const Signature& signature, Api api) {
  const bool classifies = api == Api::kClassify;
  const std::vector<TensorSpec>& outputs = signature.outputs;
  FL_CHECK(signature.inputs.size() == 1 && has_key(signature.inputs, "inputs"),
           "signature '{}' cannot {}: expected one input, named inputs, but found {}",
           signature.name, classifies ? "classify" : "regress", listed_keys(signature.inputs));
  FL_CHECK(!classifies || has_key(outputs, "classes") || has_key(outputs, "scores"),
           "signature '{}' cannot classify: expected the outputs classes or scores, but found {}",
           signature.name, listed_keys(outputs));
  FL_CHECK(classifies || has_key(outputs, "outputs"),
           "signature '{}' cannot regress: expected an output named outputs, but found {}",
           signature.name, listed_keys(outputs));
}

// [2^30,0] takes no bytes to send, but a model makes something for each of its rows.
void check_empty_input(std::string_view key, const Tensor& input) {
  constexpr std::int64_t kMostPositions = 1 << 24;
  double positions = 1;
  for (const std::int64_t size : input.shape()) {
    if (size > 0) positions *= static_cast<double>(size);
  }
  if (positions <= kMostPositions) return;
  refuse(Code::kResourceExhausted,
         "input '{}' is {}: it is empty, but its other sizes together are over the limit of {}",
         key, input.shape(), kMostPositions);
}

// Undefined if there is no such output.
Tensor table_output(const TensorMap& outputs, std::string_view key, DType dtype,
                    std::int64_t examples) {
  const auto found = outputs.find(key);
  if (found == outputs.end()) return {};
  const Tensor& table = found->second;
  FL_CHECK(table.dtype() == dtype && table.rank() == 2 && table.dim(0) == examples,
           "output '{}': expected {}[{},?], but found {}{}", key, dtype, examples, table.dtype(),
           table.shape());
  return table;
}

}  // namespace

std::string_view signature_or_default(std::string_view name) {
  return name.empty() ? kServingSignature : name;
}

std::string_view signature_or_default(const Servable& servable, std::string_view name) {
  // Many clients spell the default out.
  const bool is_default =
      name.empty() || (name == kServingSignature &&
                       std::ranges::count(servable.signatures(), name, &Signature::name) == 0);
  return is_default ? servable.default_signature() : name;
}

std::string_view method_name(Api api) {
  if (api == Api::kClassify) return "tensorflow/serving/classify";
  return api == Api::kRegress ? "tensorflow/serving/regress" : "tensorflow/serving/predict";
}

const Runnable& choose_signature(const Servable& servable, std::string_view name, Api api,
                                 bool check_method_name) {
  name = signature_or_default(servable, name);
  const auto found = servable.runnable().find(name);
  if (found == servable.runnable().end()) {
    if (const auto why = servable.unrunnable().find(name); why != servable.unrunnable().end()) {
      refuse(why->second.code, "signature '{}' cannot run: {}", name, why->second.message);
    }
    refuse(api == Api::kPredict ? Code::kFailedPrecondition : Code::kInvalidArgument,
           "model '{}' has no signature '{}'; it has {}", servable.name(), name,
           listing(servable.signatures(), kMostListed, std::mem_fn(&Signature::name)));
  }

  const Signature& signature = found->second.model.signature();
  if (check_method_name) {
    const auto is_for = [&](Api other) { return signature.method == method_name(other); };
    // Predict may call a signature of any of the three kinds.
    FL_CHECK(
        is_for(api) || (api == Api::kPredict && (is_for(Api::kClassify) || is_for(Api::kRegress))),
        "signature '{}': expected the method name {}, but found '{}'", name, method_name(api),
        signature.method);
  }
  if (api != Api::kPredict) check_example_signature(signature, api);
  return found->second;
}

void check_empty_inputs(const TensorMap& inputs) {
  for (const auto& [key, input] : inputs) {
    if (input.size() == 0) check_empty_input(key, input);
  }
}

void check_prediction(const Model& model, const TensorMap& inputs,
                      const std::vector<std::string>& output_filter) {
  check_empty_inputs(inputs);
  if (output_filter.empty()) return;
  for (auto key = output_filter.begin(); key != output_filter.end(); ++key) {
    FL_CHECK(has_key(model.outputs(), *key), "the model has no output '{}'; it has {}", *key,
             listed_keys(model.outputs()));
    FL_CHECK(std::find(output_filter.begin(), key, *key) == key,
             "output '{}' is in the output_filter twice", *key);
  }
  // The model would not miss an input that the chosen outputs do without.
  for (const TensorSpec& input : model.inputs()) {
    FL_CHECK(input.default_value.defined() || inputs.contains(input.key), "input '{}' is missing",
             input.key);
  }
}

TensorMap example_inputs(const Tensor& examples) {
  FL_CHECK(examples.size() > 0, "expected at least one example, but found none");
  return {{"inputs", examples}};
}

Classification read_classification(const TensorMap& outputs, std::int64_t examples) {
  Classification result{.classes = table_output(outputs, "classes", DType::kString, examples),
                        .scores = table_output(outputs, "scores", DType::kFloat32, examples)};
  FL_CHECK(!result.classes.defined() || !result.scores.defined() ||
               result.classes.shape() == result.scores.shape(),
           "expected a score for each class, but classes is {} and scores is {}",
           result.classes.shape(), result.scores.shape());
  return result;
}

Tensor read_regression(const TensorMap& outputs, std::int64_t examples) {
  const Tensor& values = outputs.at("outputs");
  FL_CHECK(values.dtype() == DType::kFloat32 &&
               (values.shape() == Shape{examples} || values.shape() == Shape({examples, 1})),
           "output 'outputs': expected float32[{0}] or float32[{0},1], but found {1}{2}", examples,
           values.dtype(), values.shape());
  return values.reshaped({examples});
}

TensorMap run_signature(const Runnable& runnable, const TensorMap& inputs,
                        const CallOptions& options, Session* session) {
  const Model* stand_in = runnable.any_shapes.stand_in(runnable.model, inputs);
  RunOptions run;
  if (!options.output_filter.empty()) run.outputs = options.output_filter;
  if (options.deadline) {
    run.timeout = *options.deadline - Clock::now();
    if (run.timeout->count() <= 0) {
      refuse(Code::kDeadlineExceeded, "the deadline passed before the model could run");
    }
  }
  if (options.is_batch) return internal::run_batch(runnable.model, inputs, run);
  const Model& model = stand_in != nullptr ? *stand_in : runnable.model;
  try {
    return session != nullptr ? session->run(model, inputs, run) : model.run(inputs, run);
  } catch (const SessionRequired&) {
    refuse(Code::kFailedPrecondition,
           "signature '{}' writes state, which belongs to a session. Send the header or metadata "
           "'{}: {}', and in later requests the id that the reply has in that field",
           model.signature().name, SessionFields::kId, SessionFields::kNew);
  }
}

}  // namespace fuseline::serving

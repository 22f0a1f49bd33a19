#include "serving/service.h"

#include <array>

#include "compiler/internal.h"
#include "core/interruption.h"
#include "serving/batching/batcher.h"
#include "serving/metrics.h"
#include "serving/models/manager.h"
#include "serving/signatures.h"

namespace fuseline::serving {
namespace {

// TensorFlow Serving labels a REST request with the verb in its path.
std::string_view api_label(Api api, Protocol protocol) {
  static constexpr std::array kMethods = {"Predict",        "Classify",         "Regress",
                                          "MultiInference", "GetModelMetadata", "GetModelStatus"};
  static constexpr std::array kVerbs = {"predict", "classify", "regress", "", "metadata", "status"};
  return (protocol == Protocol::kGrpc ? kMethods : kVerbs)[static_cast<std::size_t>(api)];
}

}  // namespace

std::shared_ptr<const Servable> Service::find_version(const ModelSpec& spec,
                                                      const CallOptions& options) const {
  if (options.session == nullptr) return models_.find(spec);
  sessions_.begin(*options.session, spec);
  return options.session->fork->servable;
}

Endpoint Service::find(const ModelSpec& spec, Api api, const CallOptions& options) const {
  return find_signature(find_version(spec, options), spec.signature, api);
}

Endpoint Service::find_signature(std::shared_ptr<const Servable> servable, std::string_view name,
                                 Api api) const {
  const Runnable& chosen = choose_signature(*servable, name, api, check_method_names_);
  return {std::move(servable), &chosen};
}

std::vector<VersionStatus> Service::status(const ModelSpec& spec,
                                           const CallOptions& options) const {
  if (options.session != nullptr) sessions_.begin(*options.session, spec);
  return models_.status(spec);
}

TensorMap Service::predict(const Endpoint& endpoint, const TensorMap& inputs,
                           const CallOptions& options, const TensorMap& context) const {
  if (!context.empty()) {
    check_empty_inputs(inputs);
    CallOptions alone = options;
    alone.runs_alone = true;
    return predict(endpoint, internal::with_context(*endpoint.model, inputs, context), alone);
  }
  check_prediction(*endpoint.model, inputs, options.output_filter);
  return run(endpoint, Api::kPredict, inputs, options);
}

Classification Service::classify(const Endpoint& endpoint, const Tensor& examples,
                                 const CallOptions& options) const {
  return read_classification(run(endpoint, Api::kClassify, example_inputs(examples), options),
                             examples.size());
}

Tensor Service::regress(const Endpoint& endpoint, const Tensor& examples,
                        const CallOptions& options) const {
  return read_regression(run(endpoint, Api::kRegress, example_inputs(examples), options),
                         examples.size());
}

TensorMap Service::run(const Endpoint& endpoint, Api api, const TensorMap& inputs,
                       const CallOptions& options) const {
  const Clock::time_point start = metrics_.enabled() ? Clock::now() : Clock::time_point();
  const Interruption cancellation([&] { expect_client(options.client); }, Client::kCheckInterval);
  Session* session = options.session != nullptr ? &options.session->fork->state : nullptr;
  TensorMap outputs = batcher_ != nullptr && !options.runs_alone && session == nullptr
                          ? batcher_->run(endpoint, inputs, options)
                          : run_signature(*endpoint.runnable, inputs, options, session);
  if (!metrics_.enabled()) return outputs;

  const std::string& model = endpoint.servable->name();
  metrics_.add(
      Metric::kRuntimeLatency,
      {{"model_name", model}, {"API", api_label(api, Protocol::kGrpc)}, {"runtime", "Fuseline"}},
      microseconds_since(start));
  if (api != Api::kPredict) {
    metrics_.add(Metric::kExampleCounts, {{"model", model}},
                 static_cast<double>(inputs.begin()->second.size()));
  }
  return outputs;
}

void Service::commit(const CallOptions& options, const std::string& reply) const {
  if (options.session != nullptr) sessions_.commit(options, reply.capacity());
}

void Service::record(std::string_view model, Api api, Protocol protocol, Code code,
                     Clock::time_point start) const {
  if (!metrics_.enabled()) return;
  if (!models_.knows(model)) model = "";
  metrics_.add(Metric::kRequestCount, {{"model_name", model}, {"status", to_string(code)}});
  if (code != Code::kOk) return;
  metrics_.add(Metric::kRequestLatency,
               {{"model_name", model},
                {"API", api_label(api, protocol)},
                {"entrypoint", protocol == Protocol::kGrpc ? "GRPC" : "REST"}},
               microseconds_since(start));
}

void Service::record_drop(Code code) const {
  metrics_.add(Metric::kRequestCount, {{"model_name", ""}, {"status", to_string(code)}});
}

std::string Service::metrics_page() const { return metrics_.page(); }

}  // namespace fuseline::serving

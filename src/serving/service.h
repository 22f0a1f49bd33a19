#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "serving/request.h"
#include "serving/servable.h"
#include "serving/sessions/table.h"

namespace fuseline::serving {

class Batcher;
class Metrics;
class ModelManager;

// What the REST and gRPC front ends call. Any thread may use it. What it throws,
// caught_status() turns into the protocol's code.
class Service {
 public:
  // Without a batcher, each call runs alone on its caller's thread.
  Service(const ModelManager& models, Batcher* batcher, Metrics& metrics, bool check_method_names,
          const SessionOptions& sessions = {})
      : models_(models),
        batcher_(batcher),
        metrics_(metrics),
        check_method_names_(check_method_names),
        sessions_(sessions, models, metrics) {}

  SessionTable& sessions() const { return sessions_; }

  // In a session, it is the session's version. A request asks for its version once.
  std::shared_ptr<const Servable> find_version(const ModelSpec& spec,
                                               const CallOptions& options = {}) const;
  // For kPredict, kClassify or kRegress; it also checks that the signature suits the API.
  Endpoint find(const ModelSpec& spec, Api api, const CallOptions& options = {}) const;
  Endpoint find_signature(std::shared_ptr<const Servable> servable, std::string_view name,
                          Api api) const;
  // Highest version first. A label is ignored.
  std::vector<VersionStatus> status(const ModelSpec& spec, const CallOptions& options = {}) const;

  // These block until the answer is ready. `context` is as in RunOptions.
  TensorMap predict(const Endpoint& endpoint, const TensorMap& inputs, const CallOptions& options,
                    const TensorMap& context = {}) const;
  // `examples` is a vector of serialized tf.Examples, each with the context's bytes in front.
  Classification classify(const Endpoint& endpoint, const Tensor& examples,
                          const CallOptions& options) const;
  // A float32 vector, with a value for each example.
  Tensor regress(const Endpoint& endpoint, const Tensor& examples,
                 const CallOptions& options) const;

  // The last step of a request that has succeeded: what it did to its session takes effect.
  void commit(const CallOptions& options, const std::string& reply) const;

  // Counts a finished request, refused or not. `model` may be any text that a request gave.
  void record(std::string_view model, Api api, Protocol protocol, Code code,
              Clock::time_point start) const;
  // Counts one that was refused before it was read.
  void record_drop(Code code) const;
  // In Prometheus's text format.
  std::string metrics_page() const;

 private:
  TensorMap run(const Endpoint& endpoint, Api api, const TensorMap& inputs,
                const CallOptions& options) const;

  const ModelManager& models_;
  Batcher* batcher_;
  Metrics& metrics_;
  bool check_method_names_;
  mutable SessionTable sessions_;
};

}  // namespace fuseline::serving

#include "serving/grpc/api.h"

#include "serving/grpc/descriptions.h"
#include "serving/grpc/messages.h"
#include "serving/grpc/protos/health.pb.h"
#include "serving/grpc/query_features.h"
#include "serving/grpc/reflection.h"
#include "serving/grpc/replies.h"
#include "serving/grpc/requests.h"
#include "serving/log.h"
#include "serving/models/manager.h"
#include "serving/service.h"

namespace fuseline::serving {
namespace {

constexpr std::chrono::hours kLongestReload{1};

// Counts the request under the name that `answer` finds in it.
template <typename Answer>
std::string recorded(const Service& service, Api api, const GrpcRequest& request,
                     const Answer& answer) {
  std::string_view model;
  try {
    std::string reply = answer(model);
    service.commit(request.options, reply);
    service.record(model, api, Protocol::kGrpc, Code::kOk, request.received);
    return reply;
  } catch (...) {
    service.record(model, api, Protocol::kGrpc, caught_status().code, request.received);
    throw;
  }
}

std::string predict(const Service& service, const GrpcApiOptions& options,
                    const GrpcRequest& call) {
  return recorded(service, Api::kPredict, call, [&](std::string_view& model) {
    PredictRequest request = read_predict_request(call.message);
    model = request.spec.name;
    const Endpoint endpoint = service.find(request.spec, Api::kPredict, call.options);
    CallOptions filtered = call.options;
    filtered.output_filter = std::move(request.output_filter);
    TensorMap inputs = read_inputs(request, options.most_tensor_bytes);
    TensorMap context = take_context(*endpoint.model, inputs);
    serialize_features(*endpoint.runnable, inputs, context);
    const TensorMap outputs = service.predict(endpoint, inputs, filtered, context);
    return predict_reply(endpoint, outputs, options.reply_with_tensor_content);
  });
}

// Classify, Regress and MultiInference. The first task picks the version for all.
std::string infer(const Service& service, const GrpcApiOptions& options, Api api,
                  const GrpcRequest& call) {
  return recorded(service, api, call, [&](std::string_view& model) {
    const ExampleRequest request = read_example_request(call.message, api);
    model = request.tasks[0].spec.name;
    const std::shared_ptr<const Servable> servable =
        service.find_version(request.tasks[0].spec, call.options);
    const Tensor examples = read_examples(request, options.most_tensor_bytes);
    std::string reply;
    for (const ExampleTask& task : request.tasks) {
      const Endpoint endpoint = service.find_signature(servable, task.spec.signature, task.api);
      const std::string result =
          task.api == Api::kClassify
              ? classification_result(service.classify(endpoint, examples, call.options))
              : regression_result(service.regress(endpoint, examples, call.options));
      if (api != Api::kMultiInference) return example_reply(endpoint, result);
      add_inference_result(reply, endpoint, task.api, result);
    }
    return reply;
  });
}

std::string reload(ModelManager& models, const GrpcApiOptions& options, const GrpcRequest& call) {
  const Status refusal = status_of([&] {
    if (!options.allow_reload) {
      refuse(Code::kPermissionDenied,
             "reloading the config over gRPC is off; --allow_grpc_config_reload turns it on");
    }
    models.configure(
        decode_model_configs(parse_message<tfs::ReloadConfigRequest>(call.message).config()));
  });
  if (!refusal.ok()) {
    log(Severity::kWarning, "refused a config sent over gRPC: {}", refusal.message);
    throw Refusal(refusal.code, refusal.message);
  }
  log(Severity::kInfo, "applied a config sent over gRPC");

  const Clock::time_point deadline = call.client_deadline.value_or(call.received + kLongestReload);
  std::optional<ModelManager::Progress> progress;
  do {
    expect_client(call.options.client);
    progress = models.progress(Client::kCheckInterval);
  } while (!progress && Clock::now() < deadline);
  if (!progress)
    refuse(Code::kDeadlineExceeded, "the config was applied, but its models are still loading");
  if (!progress->status.ok()) throw Refusal(progress->status.code, progress->status.message);
  tfs::ReloadConfigResponse reply;
  reply.mutable_status()->set_error_code(tfs::StatusProto::OK);
  return reply.SerializeAsString();
}

std::string check_health(const GrpcRequest& call) {
  namespace health = grpc::health::v1;
  const std::string asked =
      parse_message<health::HealthCheckRequest>(call.message, kLongestQuestion).service();
  health::HealthCheckResponse reply;
  reply.set_status(health::HealthCheckResponse::SERVING);
  for (const std::string_view name :
       {"", "ModelService", "PredictionService", "tensorflow.serving.ModelService",
        "tensorflow.serving.PredictionService"}) {
    if (asked == name) return reply.SerializeAsString();
  }
  refuse(Code::kNotFound, "there is no service {}", asked);
}

}  // namespace

GrpcMethods grpc_api(const Service& service, ModelManager& models, const GrpcApiOptions& options) {
  const auto examples = [&](Api api) {
    return GrpcMethod{.answer = std::bind_front(infer, std::cref(service), options, api),
                      .takes_session = true};
  };
  const auto metadata = [&service](const GrpcRequest& call) {
    std::string reply =
        metadata_reply(*service.find_version(read_metadata_request(call.message), call.options));
    service.commit(call.options, reply);
    return reply;
  };
  const auto status = [&service](const GrpcRequest& call) {
    std::string reply =
        status_reply(service.status(read_status_request(call.message), call.options));
    service.commit(call.options, reply);
    return reply;
  };
  const GrpcMethod reflection{
      .answer = [](const GrpcRequest& call) { return answer_reflection(call.message); },
      .is_quick = true,
      .is_stream = true};
  const std::string prediction = "/tensorflow.serving.PredictionService/";
  const std::string model = "/tensorflow.serving.ModelService/";
  return {
      {prediction + "Predict",
       {.answer = std::bind_front(predict, std::cref(service), options), .takes_session = true}},
      {prediction + "Classify", examples(Api::kClassify)},
      {prediction + "Regress", examples(Api::kRegress)},
      {prediction + "MultiInference", examples(Api::kMultiInference)},
      {prediction + "GetModelMetadata",
       {.answer = metadata, .is_quick = true, .takes_session = true}},
      {model + "GetModelStatus", {.answer = status, .is_quick = true, .takes_session = true}},
      {model + "HandleReloadConfigRequest", {std::bind_front(reload, std::ref(models), options)}},
      {"/grpc.health.v1.Health/Check", {.answer = check_health, .is_quick = true}},
      {"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", reflection},
      {"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", reflection},
  };
}

}  // namespace fuseline::serving

#include "serving/rest/api.h"

#include <utility>

#include "base/list_formats.h"
#include "core/check.h"
#include "records/json_tensor.h"
#include "records/rows/documents.h"
#include "records/rows/schema.h"
#include "serving/rest/descriptions.h"
#include "serving/rest/examples_request.h"
#include "serving/rest/json_body.h"
#include "serving/rest/predict_context.h"
#include "serving/rest/predict_request.h"
#include "serving/rest/replies.h"
#include "serving/rest/route.h"
#include "serving/service.h"

namespace fuseline::serving {
namespace {

using Member = JsonBody::Member;

int http_status_for(Code code) {
  switch (code) {
    case Code::kOk: return 200;
    case Code::kInvalidArgument:
    case Code::kFailedPrecondition:
    case Code::kOutOfRange: return 400;
    case Code::kUnauthenticated: return 401;
    case Code::kPermissionDenied: return 403;
    case Code::kNotFound: return 404;
    case Code::kAlreadyExists:
    case Code::kAborted: return 409;
    case Code::kResourceExhausted: return 429;
    case Code::kCancelled: return 499;
    case Code::kUnimplemented: return 501;
    case Code::kUnavailable: return 503;
    case Code::kDeadlineExceeded: return 504;
    default: return 500;
  }
}

// For whoever sent the wrong thing to a signature that takes tf.Examples.
std::string features_advice(const Model& model) {
  std::string listed;
  for (const FeatureSpec& feature : model.features()) {
    listed += fmt::format("{}'{}' ({}{})", listed.empty() ? "" : ", ", feature.name, feature.dtype,
                          fuseline::to_string(feature.shape));
  }
  if (records::takes_documents(model)) {
    return fmt::format(
        R"(The model takes {}: with a query's features as "context", each of "instances" is a )"
        R"(document. Without, each is a whole query. Its features are {})",
        name_of(records::record_format(model)), listed);
  }
  return fmt::format(R"(The model takes tf.Example: each of "instances" is an object of features, )"
                     R"(or a serialized Example as {{"b64": "..."}}. Its features are {})",
                     listed);
}

class RestApi {
 public:
  RestApi(Service& service, RestOptions options)
      : service_(&service), options_(std::move(options)) {}

  void operator()(const HttpRequest& request, HttpResponse& response) const {
    if (!options_.metrics_path.empty() && request.path == options_.metrics_path) {
      response = {.content_type = "text/plain; version=0.0.4", .body = service_->metrics_page()};
    } else if (!request.path.starts_with("/v1/")) {
      response = {.status = 404,
                  .content_type = "text/plain",
                  .body = "Not found. Models are under /v1/models/NAME.\n"};
    } else if (const Status status = status_of([&] { answer(request, response.body); });
               !status.ok()) {
      response.set_error(http_status_for(status.code), status.message);
    }
  }

 private:
  void answer(const HttpRequest& request, std::string& out) const {
    if (request.method == "OPTIONS") {
      FL_CHECK(request.origin.starts_with("http://") || request.origin.starts_with("https://"),
               "OPTIONS needs an Origin header that starts with http:// or https://");
      return;
    }
    const Route route = parse_route(request.method, request.path);
    if (route.api == Api::kStatus) {
      out = status_json(service_->status(route.spec(), request.options));
      service_->commit(request.options, out);
    } else if (route.api == Api::kMetadata) {
      out = metadata_json(*service_->find_version(route.spec(), request.options));
      service_->commit(request.options, out);
    } else {
      const Status status = status_of([&] { infer(route, request, out); });
      service_->record(route.model, route.api, Protocol::kRest, status.code, request.received);
      if (!status.ok()) throw Refusal(status.code, status.message);
    }
  }

  void infer(const Route& route, const HttpRequest& request, std::string& out) const {
    const CallOptions& call = request.options;
    try {
      JsonBody body(request.body);
      const Endpoint endpoint = service_->find(route.spec(body.signature_name()), route.api, call);
      if (route.api == Api::kPredict) {
        predict(body, endpoint, call, out);
      } else if (route.api == Api::kClassify) {
        write_classification(out, service_->classify(endpoint, read_examples(body), call));
      } else {
        write_regression(out, service_->regress(endpoint, read_examples(body), call));
      }
    } catch (const simdjson::simdjson_error& error) {
      if (error.error() == simdjson::MEMALLOC) throw std::bad_alloc();
      refuse(Code::kInvalidArgument, "malformed JSON: {}", records::cause_of(error));
    }
    service_->commit(call, out);
  }

  void predict(JsonBody& body, const Endpoint& endpoint, const CallOptions& call,
               std::string& out) const {
    const bool is_rows = body.has(Member::kInstances);
    std::int64_t instances = 0;
    TensorMap outputs;
    try {
      FL_CHECK(is_rows != body.has(Member::kInputs),
               R"(expected either "instances" or "inputs", found {})",
               is_rows ? "both" : "neither");
      const PredictContext context = body.has(Member::kContext)
                                         ? read_context(body.value_of(Member::kContext), endpoint)
                                         : PredictContext();
      PredictInputs inputs =
          is_rows ? read_instances(body.value_of(Member::kInstances), endpoint, context)
                  : read_columns(body.value_of(Member::kInputs), endpoint, context.inputs);
      add_context_features(context, endpoint, inputs.tensors);
      instances = inputs.instances;
      outputs = service_->predict(endpoint, inputs.tensors, call, context.inputs);
      if (context.is_query && is_rows)
        outputs = records::by_document(std::move(outputs), instances);
    } catch (const std::runtime_error&) {
      const Status status = caught_status();
      if (status.code != Code::kInvalidArgument || !records::examples_input(*endpoint.model)) throw;
      constexpr std::size_t kLongestCause = 1024;  // So that the features are not cut off.
      refuse(status.code, "{}. {}", status.message.substr(0, kLongestCause),
             features_advice(*endpoint.model));
    }
    is_rows ? write_predictions(out, endpoint.model->signature(), outputs, instances)
            : write_outputs(out, outputs);
  }

  const Service* service_;
  RestOptions options_;
};

}  // namespace

HttpHandler rest_api(Service& service, RestOptions options) {
  return RestApi(service, std::move(options));
}

}  // namespace fuseline::serving

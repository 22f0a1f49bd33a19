#include "serving/models/loader.h"

#include <algorithm>

#include "base/file.h"
#include "compiler/internal.h"
#include "core/check.h"
#include "records/files/tfrecord.h"
#include "serving/grpc/query_features.h"
#include "serving/grpc/requests.h"
#include "serving/log.h"
#include "serving/models/version_folders.h"
#include "serving/signatures.h"

namespace fuseline::serving {
namespace {

constexpr int kMostWarmupRecords = 1000;
constexpr std::int64_t kMostWarmupBytes = std::int64_t{1} << 31;  // Of one record's tensors.
constexpr std::chrono::seconds kLongestWarmupRun{60};
constexpr std::chrono::milliseconds kLongestBlankRun{500};

// A signature that cannot run has been reported, and does not stop the others.
const Runnable* warmup_signature(const Servable& servable, std::string_view name, Api api) {
  if (servable.unrunnable().contains(signature_or_default(servable, name))) return nullptr;
  return &choose_signature(servable, name, api, false);
}

void replay_prediction(const Servable& servable, Session& session, std::string_view message) {
  const PredictRequest request = read_predict_request(message);
  const Runnable* runnable = warmup_signature(servable, request.spec.signature, Api::kPredict);
  if (runnable == nullptr) return;
  TensorMap inputs = read_inputs(request, kMostWarmupBytes);
  TensorMap context = take_context(runnable->model, inputs);
  serialize_features(*runnable, inputs, context);
  if (!context.empty()) inputs = internal::with_context(runnable->model, inputs, context);
  check_prediction(runnable->model, inputs, request.output_filter);
  run_signature(
      *runnable, inputs,
      {.deadline = Clock::now() + kLongestWarmupRun, .output_filter = request.output_filter},
      &session);
}

void replay_examples(const Servable& servable, Session& session, std::string_view message,
                     Api api) {
  const ExampleRequest request = read_example_request(message, api);
  const Tensor examples = read_examples(request, kMostWarmupBytes);
  for (const ExampleTask& task : request.tasks) {
    const Runnable* runnable = warmup_signature(servable, task.spec.signature, task.api);
    if (runnable == nullptr) continue;
    const TensorMap outputs = run_signature(*runnable, example_inputs(examples),
                                            {Clock::now() + kLongestWarmupRun}, &session);
    if (task.api == Api::kClassify) {
      read_classification(outputs, examples.size());
    } else {
      read_regression(outputs, examples.size());
    }
  }
}

void replay(const Servable& servable, Session& session, std::string_view prediction_log) {
  enum LogField : std::uint32_t {
    kClassify = 2,
    kRegress,
    kMultiInference,
    kSessionRun,
    kPredict,
    kPredictStreamed
  };
  const Submessage call(prediction_log, {kClassify, kRegress, kMultiInference, kSessionRun,
                                         kPredict, kPredictStreamed});
  const Submessage request(call.bytes(), {1});
  switch (call.number()) {
    case 0: return;  // It has metadata at most, and TensorFlow Serving passes over it too.
    case kPredict: return replay_prediction(servable, session, request.bytes());
    case kClassify: return replay_examples(servable, session, request.bytes(), Api::kClassify);
    case kRegress: return replay_examples(servable, session, request.bytes(), Api::kRegress);
    case kMultiInference:
      return replay_examples(servable, session, request.bytes(), Api::kMultiInference);
    default:
      refuse(Code::kUnimplemented, "expected a predict, classify, regress or multi-inference log");
  }
}

void replay_file(const Servable& servable, const std::string& path, int iterations,
                 Metrics& metrics) {
  const Clock::time_point start = Clock::now();
  int replayed = 0;
  const Status status = status_of([&] {
    // A record may rely on what those before it wrote, but no client sees any of it.
    Session session = servable.session();
    records::Input input = records::Input::open(path);
    for (; const auto record = records::next_tfrecord(input); ++replayed) {
      FL_CHECK(replayed < kMostWarmupRecords, "expected at most {} records", kMostWarmupRecords);
      for (int i = 0; i < iterations; ++i) replay(servable, session, *record);
    }
  });
  metrics.add(Metric::kWarmupLatency,
              {{"model_path", folder_of(folder_of(path))}, {"status", to_string(status.code)}},
              microseconds_since(start));
  if (!status.ok()) refuse(status.code, "{}, record {}: {}", path, replayed + 1, status.message);
  log(Severity::kInfo, "model '{}' version {}: replayed {} warm-up records", servable.name(),
      servable.version(), replayed);
}

// One row of zeros and empty strings pages in the code that the first request would wait for.
void run_on_blanks(const Runnable& runnable) {
  TensorMap inputs;
  for (const TensorSpec& input : runnable.model.inputs()) {
    if (input.default_value.defined()) continue;
    Shape shape;
    for (const std::int64_t size : input.shape.value_or(std::vector<std::int64_t>{1})) {
      shape.push_back(size < 0 ? 1 : size);
    }
    inputs.emplace(input.key, Tensor::zeros(input.dtype, shape));
  }
  Session session(runnable.model);
  run_signature(runnable, inputs, {Clock::now() + kLongestBlankRun}, &session);
}

void report_unbatched(const Servable& servable) {
  for (const auto& [name, runnable] : servable.runnable()) {
    const std::optional<std::string>& obstacle = internal::batching_obstacle(runnable.model);
    if (!obstacle) continue;
    log(Severity::kInfo,
        "model '{}' version {}: signature '{}' is not batched, as that could change an answer: "
        "see {}",
        servable.name(), servable.version(), name, *obstacle);
  }
}

}  // namespace

std::shared_ptr<const Servable> load_version(const std::string& name, std::int64_t version,
                                             const std::string& folder,
                                             const LoaderOptions& options, Metrics& metrics) {
  if (const std::optional<std::string> denial = why_forbidden(folder)) {
    refuse(Code::kPermissionDenied, "{} {}", folder, *denial);
  }
  auto servable = std::make_shared<const Servable>(name, version, folder, options.model);
  if (options.is_batched) report_unbatched(*servable);
  if (!options.warm_up) return servable;

  const std::string path = join_path(folder, "assets.extra/tf_serving_warmup_requests");
  if (is_file(path)) {
    replay_file(*servable, path, std::max(options.warm_up_iterations, 1), metrics);
    return servable;
  }
  for (const auto& signature : servable->runnable()) {
    // A good model may well refuse such a row.
    status_of([&] { run_on_blanks(signature.second); });
  }
  return servable;
}

}  // namespace fuseline::serving

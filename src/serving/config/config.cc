#include "serving/config/config.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <limits>

#include "base/file.h"
#include "core/check.h"
#include "core/machine_limits.h"
#include "serving/config/serving_config.pb.h"
#include "serving/log.h"

namespace fuseline::serving {
namespace {

namespace pb = google::protobuf;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr int kDeepestMessage = 100;

class FirstError : public pb::io::ErrorCollector {
 public:
  void AddError(int line, int column, const std::string& message) override {
    if (text.empty()) text = fmt::format("line {}, column {}: {}", line + 1, column + 1, message);
  }

  // Unlike a model's, a configuration's unknown field is an error, as it is most likely misspelt.
  // The parser can skip such fields only everywhere, and tells of each by its message's name.
  void AddWarning(int line, int column, const std::string& message) override {
    const bool has_no_effect =
        message.find(proto::LoggingConfig::descriptor()->full_name()) != std::string::npos;
    if (!has_no_effect) AddError(line, column, message);
  }

  std::string text;
};

void parse_file(const std::string& path, pb::Message& message) {
  std::string text = File(path).read_all();
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  FirstError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kDeepestMessage);
  FL_CHECK(parser.ParseFromString(text, &message) && error.text.empty(), "{}", error.text);
}

template <typename Message, typename Convert>
auto read_file(const std::string& path, const Convert& convert) {
  try {
    Message message;
    parse_file(path, message);
    return convert(message);
  } catch (const Error& error) {
    rethrow_at(error, path);
  }
}

std::string local_folder(std::string_view base_path) {
  constexpr std::string_view kFileScheme = "file://";
  if (base_path.starts_with(kFileScheme)) base_path.remove_prefix(kFileScheme.size());
  FL_CHECK(!base_path.empty(), "expected a model's base path, but found none");
  FL_CHECK(base_path.find("://") == std::string_view::npos,
           "expected a local folder, but found {}; mount it, or copy the model", base_path);
  return absolute_path(std::string(base_path));
}

VersionPolicy policy_from(const proto::VersionPolicy& policy) {
  if (policy.has_latest() || policy.choice_case() == proto::VersionPolicy::CHOICE_NOT_SET) {
    return {.latest = std::max<std::int64_t>(policy.latest().num_versions(), 1)};
  }
  const auto& versions = policy.specific().versions();
  FL_CHECK(policy.has_all() || !versions.empty(), "the policy 'specific' lists no versions");
  return {.latest = std::numeric_limits<std::int64_t>::max(),
          .specific = {versions.begin(), versions.end()}};
}

ModelConfig model_from(const proto::ModelConfig& given) {
  const bool is_tensorflow = given.model_platform().empty()
                                 ? given.model_type() == proto::ModelConfig::TENSORFLOW
                                 : given.model_platform() == "tensorflow";
  FL_CHECK(is_tensorflow, R"(expected model_platform: "tensorflow", but found "{}")",
           given.model_platform());
  ModelConfig model{.name = given.name(),
                    .base_path = local_folder(given.base_path()),
                    .policy = policy_from(given.model_version_policy()),
                    .asks_for_request_log = given.has_logging_config()};
  for (const auto& label : given.version_labels()) model.labels.emplace(label.first, label.second);
  return model;
}

std::optional<ModelConfigs> models_from(const proto::ModelServerConfig& config) {
  if (!config.has_model_config_list()) return std::nullopt;
  ModelConfigs models;
  std::set<std::string_view> names;
  for (const proto::ModelConfig& given : config.model_config_list().config()) {
    FL_CHECK(!given.name().empty(), "a model has no name");
    FL_CHECK(names.insert(given.name()).second, "model '{}' is listed twice", given.name());
    try {
      models.push_back(model_from(given));
    } catch (const Error& error) {
      rethrow_at(error, fmt::format("model '{}'", given.name()));
    }
  }
  return models;
}

BatchingOptions batching_from(const proto::BatchingParameters& given) {
  const auto number = [&](const char* name, std::int64_t least, std::int64_t fallback) {
    // As good as no limit, and safe to multiply.
    constexpr std::int64_t kMost = std::numeric_limits<std::int32_t>::max();
    const pb::FieldDescriptor* field = given.GetDescriptor()->FindFieldByName(name);
    if (!given.GetReflection()->HasField(given, field)) return fallback;
    const std::int64_t value = static_cast<const proto::BatchingParameters::Number&>(
                                   given.GetReflection()->GetMessage(given, field))
                                   .value();
    FL_CHECK(value >= least, "expected {} to be at least {}, but found {}", name, least, value);
    return std::min(value, kMost);
  };
  const std::int64_t batch_size = number("max_batch_size", 1, 1000);
  const BatchingOptions options{
      .most_rows = given.enable_large_batch_splitting().value()
                       ? number("max_execution_batch_size", 1, batch_size)
                       : batch_size,
      .most_queued_rows = batch_size * number("max_enqueued_batches", 1, 10),
      .most_runs = number("num_batch_threads", 1, usable_cores()),
      .longest_wait = std::chrono::microseconds(number("batch_timeout_micros", 0, 0))};
  if (given.allowed_batch_sizes_size() > 0) {
    log(Severity::kInfo, "allowed_batch_sizes has no effect: a batch of any size runs as it is");
  }
  if (given.pad_variable_length_inputs()) {
    log(Severity::kInfo,
        "pad_variable_length_inputs has no effect: requests of unequal length are not batched "
        "together");
  }
  return options;
}

}  // namespace

std::optional<ModelConfigs> read_model_configs(const std::string& path) {
  return read_file<proto::ModelServerConfig>(path, models_from);
}

ModelConfigs decode_model_configs(const proto::ModelServerConfig& config) {
  FL_CHECK(config.has_model_config_list(), "expected a model_config_list, but found none");
  return *models_from(config);
}

ModelConfigs single_model(std::string name, std::string_view base_path) {
  return {{.name = std::move(name), .base_path = local_folder(base_path)}};
}

BatchingOptions read_batching_options(const std::string& path) {
  if (path.empty()) return batching_from({});
  return read_file<proto::BatchingParameters>(path, batching_from);
}

std::string read_metrics_path(const std::string& path) {
  return read_file<proto::MonitoringConfig>(path, [](const auto& config) -> std::string {
    const auto& page = config.prometheus_config();
    if (!page.enable()) return "";
    if (page.path().empty()) return "/monitoring/prometheus/metrics";
    return page.path().starts_with('/') ? page.path() : "/" + page.path();
  });
}

TlsOptions read_tls_options(const std::string& path) {
  return read_file<proto::SslConfig>(path, [](const auto& config) {
    const auto is_pem = [](const std::string& text) {
      return text.find("-----BEGIN") != std::string::npos;
    };
    FL_CHECK(is_pem(config.server_key()) && is_pem(config.server_cert()),
             "expected server_key and server_cert to hold PEM text");
    FL_CHECK(!config.client_verify() || is_pem(config.custom_ca()),
             "client_verify needs PEM text in custom_ca");
    return TlsOptions{config.server_key(), config.server_cert(), config.custom_ca(),
                      config.client_verify()};
  });
}

}  // namespace fuseline::serving

#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

// TensorFlow Serving's configuration files. Each reader's errors name the file.
namespace fuseline::serving {

namespace proto {
class ModelServerConfig;
}

struct VersionPolicy {
  std::int64_t latest = 1;            // How many of the highest versions are served.
  std::set<std::int64_t> specific{};  // Unless empty, only these count.

  friend bool operator==(const VersionPolicy& a, const VersionPolicy& b) = default;
};

struct ModelConfig {
  std::string name;
  std::string base_path;
  VersionPolicy policy{};
  std::map<std::string, std::int64_t, std::less<>> labels{};
  bool asks_for_request_log = false;

  friend bool operator==(const ModelConfig& a, const ModelConfig& b) = default;
};

using ModelConfigs = std::vector<ModelConfig>;

// Absent if the file has no model_config_list.
std::optional<ModelConfigs> read_model_configs(const std::string& path);
// The same from a message, which must have one.
ModelConfigs decode_model_configs(const proto::ModelServerConfig& config);
// The model that --model_name and --model_base_path give.
ModelConfigs single_model(std::string name, std::string_view base_path);

struct BatchingOptions {
  std::int64_t most_rows = 1000;           // In one run.
  std::int64_t most_queued_rows = 10'000;  // For each signature.
  std::int64_t most_runs = 1;              // At once, over all models.
  std::chrono::microseconds longest_wait{0};
};

// The defaults, if the path is empty.
BatchingOptions read_batching_options(const std::string& path);

// Where the Prometheus page is; empty if it is off.
std::string read_metrics_path(const std::string& path);

// Keys and certificates are PEM text.
struct TlsOptions {
  std::string key;
  std::string certificate;
  std::string authority;
  bool verify_clients = false;
};

TlsOptions read_tls_options(const std::string& path);

}  // namespace fuseline::serving

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "serving/grpc/api.h"
#include "serving/http/options.h"
#include "serving/models/manager.h"
#include "serving/rest/api.h"
#include "serving/sessions/table.h"

namespace fuseline::serving {

// What the command line says.
struct ServerOptions {
  std::string model_name = "default";
  std::string model_base_path{};
  std::string model_config_file{};
  Clock::duration config_poll_interval{};  // 0: the file is read once.
  ManagerOptions manager{};
  bool check_method_names = false;

  std::int64_t memory_limit_bytes = 0;  // 0: most of what the process may use.
  bool enable_batching = false;
  std::string batching_parameters_file{};
  SessionOptions sessions{};
  std::string monitoring_config_file{};
  std::string ssl_config_file{};

  GrpcOptions grpc{};
  GrpcApiOptions grpc_api{};
  HttpOptions http{};  // Port 0 turns REST off.
  RestOptions rest{};
  Clock::duration drain_timeout = std::chrono::seconds(30);

  std::vector<std::string> idle_flags{};  // TensorFlow Serving's, which mean nothing here.
  std::vector<std::string> unknown_arguments{};
};

struct CommandLine {
  ServerOptions options{};
  // Set if there is nothing more to do, once the help, the version or an error has been printed.
  std::optional<int> exit_status{};
};

CommandLine read_command_line(int argc, const char* const* argv);

}  // namespace fuseline::serving

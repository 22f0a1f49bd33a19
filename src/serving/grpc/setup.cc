#include "serving/grpc/setup.h"

#include <grpc/support/log.h>
#include <grpcpp/server.h>

#include <charconv>
#include <map>
#include <random>

#include "serving/log.h"

namespace fuseline::serving {
namespace {

constexpr int kIdleMilliseconds = 620'000;  // As for REST.

void log_from_grpc(gpr_log_func_args* entry) {
  log(entry->severity == GPR_LOG_SEVERITY_ERROR ? Severity::kWarning : Severity::kInfo, "gRPC: {}",
      entry->message);
}

}  // namespace

std::shared_ptr<grpc::ServerCredentials> credentials_for(const std::optional<TlsOptions>& tls) {
  if (!tls) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions ssl(
      tls->verify_clients ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
                          : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE);
  ssl.pem_root_certs = tls->authority;
  ssl.pem_key_cert_pairs.push_back({tls->key, tls->certificate});
  return grpc::SslServerCredentials(ssl);
}

void configure(grpc::ServerBuilder& builder, const GrpcOptions& options) {
  gpr_set_log_function(log_from_grpc);
  std::map<std::string, std::string> arguments = {
      {GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, std::to_string(options.client_timeout.count())},
      {GRPC_ARG_MAX_CONNECTION_IDLE_MS, std::to_string(kIdleMilliseconds)},
      {GRPC_ARG_ENABLE_CHANNELZ, "0"},
      // gRPC would inflate a message of any size before it looks at the limit.
      {GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, "0"}};
  for (const std::string& argument : options.channel_arguments) {
    const std::size_t equals = argument.find('=');
    if (equals == std::string::npos) {
      refuse(Code::kInvalidArgument, "--grpc_channel_arguments: expected NAME=VALUE, but found {}",
             argument);
    }
    arguments[argument.substr(0, equals)] = argument.substr(equals + 1);
  }
  for (const auto& [name, value] : arguments) {
    int number = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
    if (error == std::errc() && end == value.data() + value.size()) {
      builder.AddChannelArgument(name, number);
    } else {
      builder.AddChannelArgument(name, value);
    }
  }
  builder.SetMaxReceiveMessageSize(options.max_message_bytes);
}

void abandon(grpc::CompletionQueue& queue) {
  queue.Shutdown();
  void* tag = nullptr;
  for (bool succeeded = false; queue.Next(&tag, &succeeded);) continue;
}

// gRPC reads them only as it opens a port, and says nothing if that port is the Acceptor's. So a
// server without methods opens one for a moment.
void check_credentials(const TlsOptions& tls) {
  gpr_set_log_function(log_from_grpc);
  grpc::ServerBuilder builder;
  builder.AddListeningPort(fmt::format("unix-abstract:fuseline-{}", std::random_device()()),
                           credentials_for(tls));
  const std::unique_ptr<grpc::ServerCompletionQueue> queue = builder.AddCompletionQueue();
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server) server->Shutdown();
  abandon(*queue);
  if (!server) {
    refuse(Code::kInvalidArgument, "gRPC refuses the key or a certificate in --ssl_config_file");
  }
}

}  // namespace fuseline::serving

#pragma once

#include <grpcpp/completion_queue.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include <memory>
#include <optional>

#include "serving/grpc/options.h"

// GrpcOptions, in the terms of gRPC's library.
namespace fuseline::serving {

std::shared_ptr<grpc::ServerCredentials> credentials_for(const std::optional<TlsOptions>& tls);
void configure(grpc::ServerBuilder& builder, const GrpcOptions& options);
// For a server that did not start. A queue must be empty before it is destroyed.
void abandon(grpc::CompletionQueue& queue);

}  // namespace fuseline::serving

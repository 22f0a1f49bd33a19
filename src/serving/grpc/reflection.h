#pragma once

#include <string>
#include <string_view>

// gRPC's reflection service, v1 and v1alpha, from which clients such as grpcurl learn the methods
// and messages in protos/. A call is a stream of requests, each of which gets one reply.
namespace fuseline::serving {

// A serialized ServerReflectionResponse. What is unknown or malformed gets an error_response, so
// that the stream can go on.
std::string answer_reflection(std::string_view serialized_request);

}  // namespace fuseline::serving

#pragma once

#include <google/protobuf/stubs/logging.h>

#include <limits>
#include <string_view>

#include "core/check.h"
#include "serving/grpc/protos/model_service.pb.h"

// The generated classes of protos/. Whatever holds tensors or Examples is read and written in
// place, and takes only its field numbers from them.
namespace fuseline::serving {

namespace tfs = tensorflow::serving;

// For a request that holds only names.
inline constexpr int kLongestQuestion = 16 << 10;

// Parsed, a message can take many times its bytes. Throws kInvalidArgument.
template <typename Message>
Message parse_message(std::string_view bytes, int most_bytes = std::numeric_limits<int>::max()) {
  FL_CHECK(std::ssize(bytes) <= most_bytes, "expected a request of at most {} bytes, but found {}",
           most_bytes, bytes.size());
  const google::protobuf::LogSilencer silencer;  // Or text that is not UTF-8 would be logged.
  Message message;
  FL_CHECK(message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())),
           "malformed request: expected a {}, but found other bytes",
           Message::descriptor()->name());
  return message;
}

}  // namespace fuseline::serving

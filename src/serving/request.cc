#include "serving/request.h"

namespace fuseline::serving {

void expect_client(Client* client) {
  if (client != nullptr && client->has_left())
    refuse(Code::kCancelled, "the client has disconnected or cancelled");
}

std::string_view to_string(VersionState state) {
  switch (state) {
    case VersionState::kStart: return "START";
    case VersionState::kLoading: return "LOADING";
    case VersionState::kAvailable: return "AVAILABLE";
    case VersionState::kUnloading: return "UNLOADING";
    case VersionState::kEnd: return "END";
  }
  return "UNKNOWN";
}

}  // namespace fuseline::serving

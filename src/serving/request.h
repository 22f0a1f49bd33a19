#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fuseline/tensor.h"
#include "serving/status.h"

// What requests and replies hold, whichever protocol carries them.
namespace fuseline::serving {

using Clock = std::chrono::steady_clock;

inline double microseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

enum class Api : std::uint8_t {
  kPredict,
  kClassify,
  kRegress,
  kMultiInference,
  kMetadata,
  kStatus
};
enum class Protocol : std::uint8_t { kRest, kGrpc };

// With neither a version nor a label, the highest version that is available.
struct ModelSpec {
  std::string_view name{};
  std::optional<std::int64_t> version{};
  std::optional<std::string_view> label{};
  std::string_view signature{};  // Empty for "serving_default".
};

// Whoever sent a request.
class Client {
 public:
  // A request that waits or runs asks so often.
  static constexpr std::chrono::milliseconds kCheckInterval{20};

  virtual ~Client() = default;

  // Whether it has cancelled the request or hung up. One thread asks at a time.
  virtual bool has_left() = 0;
};

// Throws kCancelled if there is a client, and it has left.
void expect_client(Client* client);

struct SessionCall;

struct CallOptions {
  std::optional<Clock::time_point> deadline{};
  std::vector<std::string> output_filter{};  // Of a prediction. Empty for all outputs.
  Client* client = nullptr;
  SessionCall* session = nullptr;  // Null if the request says nothing of one.
  bool is_batch = false;           // Of several calls.
  bool runs_alone = false;  // It has a context, which the rows of other calls would not share.
};

// Each is [examples, classes], and one of them may be undefined.
struct Classification {
  Tensor classes{};  // string
  Tensor scores{};   // float32
};

// The values are the protocol's.
enum class VersionState : std::uint8_t {
  kStart = 10,
  kLoading = 20,
  kAvailable = 30,
  kUnloading = 40,
  kEnd = 50,
};

// For example "AVAILABLE".
std::string_view to_string(VersionState state);

struct VersionStatus {
  std::int64_t version = 0;
  VersionState state = VersionState::kStart;
  Status status{};  // Why its last load failed.
};

}  // namespace fuseline::serving

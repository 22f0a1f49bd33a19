#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace fuseline {

enum class ErrorCode : std::uint8_t {
  kInvalidArgument,
  kNotFound,
  kUnimplemented,
  kDataLoss,
  kFailedPrecondition,
  kDeadlineExceeded,
  kResourceExhausted,
  kInternal,  // A bug in Fuseline itself.
  // Misuse of the eager API, where TensorFlow raises TypeError, ValueError and IndexError.
  kBadType,
  kBadValue,
  kBadIndex,
};

// For example "InvalidArgument".
std::string_view to_string(ErrorCode code);

// The one exception type that Fuseline throws.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace fuseline

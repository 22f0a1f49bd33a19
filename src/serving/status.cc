#include "serving/status.h"

#include <array>
#include <new>

#include "fuseline/error.h"
#include "serving/request_memory.h"

namespace fuseline::serving {
namespace {

Code code_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::kNotFound: return Code::kNotFound;
    case ErrorCode::kUnimplemented: return Code::kUnimplemented;
    case ErrorCode::kDataLoss: return Code::kDataLoss;
    case ErrorCode::kFailedPrecondition: return Code::kFailedPrecondition;
    case ErrorCode::kDeadlineExceeded: return Code::kDeadlineExceeded;
    case ErrorCode::kResourceExhausted: return Code::kResourceExhausted;
    case ErrorCode::kInternal: return Code::kInternal;
    default: return Code::kInvalidArgument;
  }
}

// Copying a long message may run out of memory too.
Status status_of_exception() {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return {refusal.code(), refusal.what()};
  } catch (const Error& error) {
    return {code_of(error.code()), error.what()};
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    return {Code::kInternal, error.what()};
  }
}

}  // namespace

std::string_view to_string(Code code) {
  // clang-format off
  static constexpr std::array kNames = {
      "OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND",
      "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED",
      "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED"};
  // clang-format on
  return kNames[static_cast<std::size_t>(code)];
}

void throw_refusal(Code code, fmt::string_view format, fmt::format_args args) {
  throw Refusal(code, fmt::vformat(format, args));
}

Status caught_status() {
  try {
    return status_of_exception();
  } catch (const std::bad_alloc&) {
    return {Code::kResourceExhausted, out_of_memory_message()};
  }
}

}  // namespace fuseline::serving

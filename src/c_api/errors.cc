#include "c_api/errors.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <new>
#include <string>

struct fuseline_error {
  std::int32_t code;
  std::string message;
};

namespace fuseline::c_api {
namespace {

using NumberedCode = std::pair<ErrorCode, std::int32_t>;

// The first stands for any that is not here.
constexpr std::array<NumberedCode, 8> kNumberedCodes{{
    {ErrorCode::kInvalidArgument, FUSELINE_INVALID_ARGUMENT},
    {ErrorCode::kDeadlineExceeded, FUSELINE_DEADLINE_EXCEEDED},
    {ErrorCode::kNotFound, FUSELINE_NOT_FOUND},
    {ErrorCode::kResourceExhausted, FUSELINE_RESOURCE_EXHAUSTED},
    {ErrorCode::kFailedPrecondition, FUSELINE_FAILED_PRECONDITION},
    {ErrorCode::kUnimplemented, FUSELINE_UNIMPLEMENTED},
    {ErrorCode::kInternal, FUSELINE_INTERNAL},
    {ErrorCode::kDataLoss, FUSELINE_DATA_LOSS},
}};

template <typename T>
NumberedCode numbered_code(T NumberedCode::* member, T value) {
  const auto* found = std::ranges::find(kNumberedCodes, value, member);
  return found != kNumberedCodes.end() ? *found : kNumberedCodes[0];
}

// Needs no memory, as its message fits inside the string, and is never freed.
fuseline_error* out_of_memory() {
  static fuseline_error error{FUSELINE_RESOURCE_EXHAUSTED, "out of memory"};
  return &error;
}

}  // namespace

fuseline_error* current_error() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return fuseline_error_new(numbered_code(&NumberedCode::first, error.code()).second,
                              error.what());
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  } catch (const std::length_error&) {
    return out_of_memory();
  } catch (const std::exception& error) {
    return fuseline_error_new(FUSELINE_INTERNAL, error.what());
  } catch (...) {
    return fuseline_error_new(FUSELINE_INTERNAL, "an exception of an unknown type");
  }
}

void throw_if(fuseline_error* error) {
  if (error == nullptr) return;
  const std::unique_ptr<fuseline_error, void (*)(fuseline_error*)> owned(error,
                                                                         fuseline_error_free);
  throw Error(numbered_code(&NumberedCode::second, error->code).first, error->message);
}

}  // namespace fuseline::c_api

fuseline_error* fuseline_error_new(int32_t code, const char* message) {
  try {
    return new fuseline_error{code, message != nullptr ? message : ""};
  } catch (const std::bad_alloc&) {
    return fuseline::c_api::out_of_memory();
  }
}

int32_t fuseline_error_code(const fuseline_error* error) {
  return error != nullptr ? error->code : 0;
}

const char* fuseline_error_message(const fuseline_error* error) {
  return error != nullptr ? error->message.c_str() : nullptr;
}

void fuseline_error_free(fuseline_error* error) {
  if (error != fuseline::c_api::out_of_memory()) delete error;
}

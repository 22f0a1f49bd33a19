#pragma once

#include <string_view>
#include <utility>

#include "core/check.h"
#include "fuseline/c_api.h"

// Exceptions on one side of the C API, and errors that are returned on the other.
namespace fuseline::c_api {

// For the exception that is being handled.
fuseline_error* current_error() noexcept;
// Frees the error, if there is one, and throws what it says.
void throw_if(fuseline_error* error);

template <typename Body>
fuseline_error* guarded(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

// A pointer argument that may not be null.
template <typename T>
T* required(T* pointer, std::string_view argument) {
  FL_CHECK(pointer != nullptr, "the argument `{}` is NULL", argument);
  return pointer;
}

// Sets `*handle` to a new one that `make` gives, or to null.
template <typename Handle, typename Make>
fuseline_error* hand_over(Handle** handle, const Make& make) noexcept {
  return guarded([&] {
    FL_CHECK(handle != nullptr, "the last argument, for the result, is NULL");
    *handle = nullptr;
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): guarded() handles it.
    *handle = new Handle(make());
  });
}

}  // namespace fuseline::c_api

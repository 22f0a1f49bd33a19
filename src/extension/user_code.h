#pragma once

#include <exception>
#include <memory>
#include <new>
#include <string>

#include "graph/extensions.h"

// Calling the functions that an extension holds.
namespace fuseline::extension {

// Whatever `body` throws becomes an Error that starts with `label`.
template <typename Body>
auto blaming(const std::string& label, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    // Loads and calls do not raise the eager API's TypeError and ValueError.
    const bool is_misuse = error.code() == ErrorCode::kBadType ||
                           error.code() == ErrorCode::kBadValue ||
                           error.code() == ErrorCode::kBadIndex;
    fail(is_misuse ? ErrorCode::kInvalidArgument : error.code(), "{}: {}", label, error.what());
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    fail(ErrorCode::kInvalidArgument, "{}: {}", label, error.what());
  }
}

// Without the nodes that nothing needs.
std::unique_ptr<ir::Graph> trace(const std::string& label, const ir::Types& arguments,
                                 const TensorFunction& function);
TraceFunction tracer_of(std::string label, TensorFunction function);

}  // namespace fuseline::extension

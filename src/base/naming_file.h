#pragma once

#include <new>
#include <string>

#include "base/file.h"
#include "core/check.h"

namespace fuseline {

// Runs a front end's work, so that every error names a file: the one at fault if it says so itself,
// and else the model's.
template <typename Body>
auto naming_file(const std::string& path, const Body& body) {
  try {
    return body();
  } catch (const FileError&) {
    throw;
  } catch (const Error& error) {
    rethrow_in_file(error, path);
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::kResourceExhausted, "{}: there is not enough memory to load it", path);
  }
}

}  // namespace fuseline

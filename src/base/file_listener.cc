#include "base/file_listener.h"

#include <utility>

#include "base/file.h"

namespace fuseline {
namespace {

thread_local FileListener* innermost_listener = nullptr;

}  // namespace

FileListener::FileListener(Callbacks callbacks)
    : callbacks_(std::move(callbacks)), outer_(std::exchange(innermost_listener, this)) {}

FileListener::~FileListener() { innermost_listener = outer_; }

void FileListener::will_open(const std::string& path) {
  if (innermost_listener == nullptr) return;
  if (const auto& listen = innermost_listener->callbacks_.will_open) listen(path);
}

void FileListener::has_read(const std::string& path, std::string_view contents) {
  if (innermost_listener == nullptr) return;
  if (const auto& listen = innermost_listener->callbacks_.has_read) listen(path, contents);
}

std::string read_model_file(const std::string& path) {
  std::string contents = File(path).read_all();
  FileListener::has_read(path, contents);
  return contents;
}

}  // namespace fuseline

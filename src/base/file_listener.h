#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "base/file.h"

namespace fuseline {

// While it lives, it is told of the files that this thread's loads use.
class FileListener {
 public:
  struct Callbacks {
    // For each File, before it is opened.
    std::function<void(const std::string& path)> will_open{};
    // For the graph, which comes first, the assets, and the checkpoint's index. That has a checksum
    // for each weight, so together they tell one model from another.
    std::function<void(const std::string& path, std::string_view contents)> has_read{};
  };

  explicit FileListener(Callbacks callbacks)
      : callbacks_(std::move(callbacks)), outer_(std::exchange(innermost_, this)) {}
  FileListener(const FileListener&) = delete;
  FileListener& operator=(const FileListener&) = delete;
  ~FileListener() { innermost_ = outer_; }

  static void will_open(const std::string& path) { tell(&Callbacks::will_open, path); }
  static void has_read(const std::string& path, std::string_view contents) {
    tell(&Callbacks::has_read, path, contents);
  }

 private:
  static void tell(auto callback, const auto&... arguments) {
    if (innermost_ == nullptr) return;
    if (const auto& listen = innermost_->callbacks_.*callback) listen(arguments...);
  }

  static inline thread_local FileListener* innermost_ = nullptr;

  Callbacks callbacks_;
  FileListener* outer_;
};

// Reads all of a file, and tells the listener.
inline std::string read_model_file(const std::string& path) {
  std::string contents = File(path).read_all();
  FileListener::has_read(path, contents);
  return contents;
}

}  // namespace fuseline

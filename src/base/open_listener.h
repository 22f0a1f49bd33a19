#pragma once

#include <functional>
#include <string>
#include <utility>

namespace fuseline {

// While it lives, it is told of each File that this thread is about to open.
class OpenListener {
 public:
  using Callback = std::function<void(const std::string& path)>;

  explicit OpenListener(Callback callback)
      : callback_(std::move(callback)), outer_(std::exchange(innermost_, this)) {}
  OpenListener(const OpenListener&) = delete;
  OpenListener& operator=(const OpenListener&) = delete;
  ~OpenListener() { innermost_ = outer_; }

  static void tell(const std::string& path) {
    if (innermost_ != nullptr) innermost_->callback_(path);
  }

 private:
  static inline thread_local OpenListener* innermost_ = nullptr;

  Callback callback_;
  OpenListener* outer_;
};

}  // namespace fuseline

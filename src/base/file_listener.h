#pragma once

#include <functional>
#include <string>
#include <string_view>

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

  explicit FileListener(Callbacks callbacks);
  FileListener(const FileListener&) = delete;
  FileListener& operator=(const FileListener&) = delete;
  ~FileListener();

  static void will_open(const std::string& path);
  static void has_read(const std::string& path, std::string_view contents);

 private:
  Callbacks callbacks_;
  FileListener* outer_;
};

// Reads all of a file, and tells the listener.
std::string read_model_file(const std::string& path);

}  // namespace fuseline

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fuseline {

// While it lives, it notes the files that this thread's loads read whole: the graph, which comes
// first, the assets, and the checkpoint's index. That has a checksum for each weight, so together
// they tell one model from another.
class ReadLog {
 public:
  struct Entry {
    std::string path;
    std::uint64_t size;
    std::uint32_t checksum;
  };

  ReadLog();
  ReadLog(const ReadLog&) = delete;
  ReadLog& operator=(const ReadLog&) = delete;
  ~ReadLog();

  const std::vector<Entry>& entries() const { return entries_; }

  static void note(const std::string& path, std::string_view contents);
  // Reads all of a file, and notes it.
  static std::string read(const std::string& path);

 private:
  ReadLog* outer_;
  std::vector<Entry> entries_;
};

}  // namespace fuseline

#include "base/read_log.h"

#include <utility>

#include "base/crc32c.h"
#include "base/file.h"

namespace fuseline {
namespace {

thread_local ReadLog* innermost_read_log = nullptr;

}  // namespace

ReadLog::ReadLog() : outer_(std::exchange(innermost_read_log, this)) {}

ReadLog::~ReadLog() { innermost_read_log = outer_; }

void ReadLog::note(const std::string& path, std::string_view contents) {
  if (innermost_read_log == nullptr) return;
  innermost_read_log->entries_.push_back({path, contents.size(), crc32c(contents)});
}

std::string ReadLog::read(const std::string& path) {
  std::string contents = File(path).read_all();
  note(path, contents);
  return contents;
}

}  // namespace fuseline

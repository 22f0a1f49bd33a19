#include "compiler/mapped_file_collector.h"

#include <utility>

namespace fuseline {
namespace {

thread_local MappedFileCollector* innermost_collector = nullptr;

}  // namespace

MappedFileCollector::MappedFileCollector() : outer_(std::exchange(innermost_collector, this)) {}

MappedFileCollector::~MappedFileCollector() { innermost_collector = outer_; }

void MappedFileCollector::report(const MappedFiles& files) {
  for (auto* collector = innermost_collector; collector != nullptr; collector = collector->outer_) {
    collector->files_.insert(files.begin(), files.end());
  }
}

}  // namespace fuseline

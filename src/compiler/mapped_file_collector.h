#pragma once

#include "compiler/composed_program.h"

namespace fuseline {

// Gathers, while it lives, the mapped files of the models that this thread's traces call. A trace
// may open at any depth, as building any graph may trace an extension's functions.
class MappedFileCollector {
 public:
  MappedFileCollector();
  MappedFileCollector(const MappedFileCollector&) = delete;
  MappedFileCollector& operator=(const MappedFileCollector&) = delete;
  ~MappedFileCollector();

  // To each collector of this thread.
  static void report(const MappedFiles& files);

  const MappedFiles& files() const { return files_; }

 private:
  MappedFileCollector* outer_;
  MappedFiles files_;
};

}  // namespace fuseline

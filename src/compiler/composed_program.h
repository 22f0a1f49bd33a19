#pragma once

#include <memory>
#include <set>
#include <utility>

#include "graph/program.h"

namespace fuseline {

namespace stored {
class StoredProgram;
}

// Their large arrays have not been checked, and damage there must not get new checksums in a save.
using MappedFiles = std::set<std::shared_ptr<stored::StoredProgram>>;

// A program that may have copied the graphs of other models, and so shares their constants.
class ComposedProgram : public Program {
 public:
  explicit ComposedProgram(MappedFiles files) : mapped_files_(std::move(files)) {}

  const MappedFiles& mapped_files() const { return mapped_files_; }

 private:
  MappedFiles mapped_files_;
};

}  // namespace fuseline

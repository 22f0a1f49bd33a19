#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compiler/checked_limits.h"
#include "fuseline/model.h"
#include "graph/program.h"
#include "passes/narrow_tables/narrower.h"
#include "runtime/plan.h"

namespace fuseline {

// Turns a program into Models, one for each selection. They share its threads and packed weights.
class Compiler : public std::enable_shared_from_this<Compiler> {
 public:
  Compiler(std::shared_ptr<Program> program, const LoadOptions& options);

  const CheckedLimits& limits() const { return limits_; }
  Program& program() const { return *program_; }
  ops::Precisions precisions() const { return precisions_; }

  // Any thread may call these.

  // The program's graph with its tables narrowed, on which no pass has run.
  SelectedGraph graph_for(const Selection& selection);
  Model compile(const Selection& selection);

 private:
  std::shared_ptr<Program> program_;
  CheckedLimits limits_;
  ThreadPool threads_;
  bool fuse_;
  std::vector<std::string> disabled_passes_;
  ops::Precisions precisions_;
  passes::TableNarrower tables_;
};

Selection selection_in(const LoadOptions& options);

}  // namespace fuseline

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compiler/checked_limits.h"
#include "compiler/composed_program.h"
#include "fuseline/model.h"
#include "graph/extensions.h"
#include "graph/program.h"
#include "passes/extension/scope_fusion.h"
#include "passes/narrow_tables/narrower.h"
#include "runtime/plan.h"
#include "stored/program.h"

namespace fuseline {

// Turns a program into Models, one for each selection. They share its threads and packed weights.
class Compiler : public std::enable_shared_from_this<Compiler> {
 public:
  Compiler(std::shared_ptr<Program> program, const LoadOptions& options);

  const CheckedLimits& limits() const { return limits_; }
  Program& program() const { return *program_; }
  ops::Precisions precisions() const { return precisions_; }
  // Whether compiling may call functions of a user's own.
  bool traces_extensions() const { return traces_extensions_; }
  // Null unless the program is one.
  stored::StoredProgram* compiled_file() const;
  // Those in which the program's constants may lie.
  MappedFiles mapped_files() const;
  // Of the graphs that these options give.
  std::string cache_key() const {
    return stored::cache_key(disabled_passes_, precisions_, extensions_);
  }

  // Any thread may call these.

  // The program's graph with its tables narrowed, on which no pass has run.
  SelectedGraph graph_for(const Selection& selection);
  Model compile(const Selection& selection);
  // What any signature writes, and what `own` does, as a selection of tensors is no signature.
  std::vector<StateVariable> all_state(const GraphState& own) const;
  // Even if this compiler does not fuse.
  stored::FusedGraph graph_to_cache(const Selection& selection);

 private:
  // Nothing, unless a compiled file has it for these options.
  std::optional<stored::FusedGraph> cached_graph(const Selection& selection) const;
  // No pass has run on it yet.
  stored::FusedGraph graph_to_fuse(const Selection& selection);
  passes::Findings optimize(ir::Graph& graph, const std::vector<std::string>& disabled);

  std::shared_ptr<Program> program_;
  CheckedLimits limits_;
  ThreadPool threads_;
  bool fuse_;
  std::vector<std::string> disabled_passes_;
  Extensions extensions_;
  bool traces_extensions_;
  ops::Precisions precisions_;
  passes::TableNarrower tables_;
};

// A session may need a model compiled anew, and no call is to run an extension's functions. So if
// there are any, this compiles it now.
void prepare_for_sessions(const Model& model);

ops::Precisions precisions_in(const LoadOptions& options, const Program& program);
Selection selection_in(const LoadOptions& options);

}  // namespace fuseline

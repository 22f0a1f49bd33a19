#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "import/trace/shown_values.h"
#include "import/trace/tracer.h"

namespace fuseline::importer {

struct Endpoints {
  std::vector<TensorPath> inputs{};
  std::vector<TensorPath> outputs{};
  std::optional<TensorPath> target{};  // A node to run for its writes and assertions alone.
};

// All that some outputs need, given some inputs, in the order to build it.
//
// Many inference graphs hold writes that no answer depends on, such as those of Keras's metrics. So
// a write outlasts its call only if what it leaves shows in a later one.
class SignatureTrace {
 public:
  // A variable or table that the call writes for later calls.
  struct Kept {
    const Step* initial;
    Port final;
  };

  // No branch is decided by a variable that the call writes, or by one of `changing`.
  SignatureTrace(SavedGraph& saved_graph, const Endpoints& endpoints, const FlagReader& read_flag,
                 ResourceKeys changing = {});

  // Also keeps its writes to what other calls show.
  void keep(const ResourceKeys& shown_elsewhere);

  const Tracer& tracer() const { return *tracer_; }
  const std::vector<Port>& results() const { return results_; }
  const std::vector<const Step*>& steps() const { return steps_; }

  const std::vector<Kept>& kept() const { return kept_; }
  // Whether the last write to something kept lies outside all loops and branches.
  bool always_writes() const;
  bool has_dropped_writes() const { return !dropped_.empty(); }
  // The steps of the variables that the call advances only to seed random ops.
  std::vector<const Step*> seeds() const;
  // The nodes of the variables and tables whose values at the start of the call matter to it.
  std::vector<const SavedNode*> shown() const;

 private:
  void find_steps();
  bool is_seed(const Step& step) const;

  SavedGraph& saved_graph_;
  std::unique_ptr<Tracer> tracer_;
  std::vector<Port> results_;
  std::vector<const Step*> effects_;
  std::vector<const Step*> steps_;
  ShownValues shown_;
  std::map<std::string, Write> dropped_;  // By their targets' keys.
  std::vector<Kept> kept_;
};

}  // namespace fuseline::importer

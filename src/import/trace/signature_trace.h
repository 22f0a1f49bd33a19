#pragma once

#include <vector>

#include "import/trace/tracer.h"

namespace fuseline::importer {

// All that some outputs need, given some inputs, in the order to build it.
class SignatureTrace {
 public:
  SignatureTrace(SavedGraph& saved_graph, const std::vector<TensorPath>& inputs,
                 const std::vector<TensorPath>& outputs, FlagReader read_flag);

  const Tracer& tracer() const { return tracer_; }
  const std::vector<Port>& results() const { return results_; }
  const std::vector<const Step*>& steps() const { return steps_; }

 private:
  Tracer tracer_;
  std::vector<Port> results_;
  std::vector<const Step*> steps_;
};

}  // namespace fuseline::importer

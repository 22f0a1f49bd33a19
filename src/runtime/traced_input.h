#pragma once

#include "core/traced_value.h"
#include "fuseline/model.h"

namespace fuseline::runtime {

// What Model::run() asks of an input that is traced: to add the model to its trace.
class TracedInput : public TracedValue {
 public:
  virtual TensorMap record_call(const Model& model, const TensorMap& inputs,
                                const RunOptions& options) const = 0;
};

}  // namespace fuseline::runtime

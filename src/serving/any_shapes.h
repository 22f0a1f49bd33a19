#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "fuseline/model.h"

namespace fuseline::serving {

// TensorFlow's C++ sessions never compare an input with its declared shape, so the clients of its
// server may send others, such as [3] for [?,1]. A Model is optimised for the declared ones, and
// this stands in for it: the same signature and weights, compiled for inputs of any shape.
class AnyShapes {
 public:
  // Null if `inputs` have the shapes that `declared` expects, or if there can be no stand-in. The
  // first call that needs one compiles it, and if that runs out of memory or time, it throws and
  // the next call tries again. `declared` must be the same in every call.
  const Model* stand_in(const Model& declared, const TensorMap& inputs) const;

 private:
  mutable std::mutex mutex_;
  mutable std::atomic<bool> is_compiled_ = false;
  mutable std::optional<Model> model_;
};

}  // namespace fuseline::serving

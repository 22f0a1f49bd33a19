#include "serving/any_shapes.h"

#include <algorithm>

#include "compiler/internal.h"
#include "fuseline/error.h"

namespace fuseline::serving {

const Model* AnyShapes::stand_in(const Model& declared, const TensorMap& inputs) const {
  const auto fits = [&](const TensorSpec& spec) {
    const auto given = inputs.find(spec.key);
    return given == inputs.end() || is_compatible(spec.shape, given->second.shape());
  };
  if (std::ranges::all_of(declared.inputs(), fits)) return nullptr;
  if (!is_compiled_) {
    const std::lock_guard lock(mutex_);
    try {
      if (!is_compiled_) model_ = internal::with_any_shapes(declared);
    } catch (const Error& error) {
      // After any other error, the declared one says what it expected.
      if (error.code() == ErrorCode::kResourceExhausted ||
          error.code() == ErrorCode::kDeadlineExceeded) {
        throw;
      }
    }
    is_compiled_ = true;
  }
  return model_ ? &*model_ : nullptr;
}

}  // namespace fuseline::serving

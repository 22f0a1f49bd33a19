#pragma once

#include <vector>

#include "eager/convert.h"

namespace fuseline::eager {

// Like to_matching_tensors(), but an array keeps its dtype, for the op to refuse if it differs.
inline std::vector<Tensor> to_tensors_of_own_dtypes(Value::List values) {
  for (Value& value : values) {
    const auto* literal = value.get_if<detail::Literal>();
    if (literal != nullptr && literal->is_array) value = to_tensor(value);
  }
  return to_matching_tensors(values);
}

}  // namespace fuseline::eager

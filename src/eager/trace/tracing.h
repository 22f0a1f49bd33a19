#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "fuseline/tensor.h"

// What eager functions need to know of tracing. None of it shows the IR.
namespace fuseline::eager {

using Tensors = std::vector<Tensor>;
using TensorFunction = std::function<Tensors(const Tensors&)>;

// Whether this thread is inside a traced function.
bool is_tracing();

inline bool any_traced(std::span<const Tensor> tensors) {
  return std::ranges::any_of(tensors, &Tensor::is_traced);
}

// Whether every size is known, as it is of any tensor that is not traced.
inline bool has_known_shape(const Tensor& tensor) {
  return !tensor.is_traced() ||
         std::ranges::none_of(tensor.shape(), [](std::int64_t size) { return size < 0; });
}

}  // namespace fuseline::eager

#pragma once

#include <memory>

#include "fuseline/tensor.h"

namespace fuseline {

// What a traced Tensor holds in place of elements. See eager/trace/trace.h.
class TracedValue {
 public:
  TracedValue() = default;
  TracedValue(const TracedValue&) = delete;
  TracedValue& operator=(const TracedValue&) = delete;
  virtual ~TracedValue() = default;

  // `shape` has -1 for each unknown size.
  static Tensor wrap(DType dtype, const Shape& shape, std::unique_ptr<TracedValue> value);
  // Null unless the tensor is traced.
  static const TracedValue* of(const Tensor& tensor);
  // Whether its elements are borrowed, so that their owner may change them after a trace.
  static bool needs_snapshot(const Tensor& tensor);
};

}  // namespace fuseline

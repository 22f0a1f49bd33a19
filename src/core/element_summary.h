#pragma once

#include <cstdint>

#include "fuseline/tensor.h"

namespace fuseline {

// What the compiler wants to know of all of a constant's elements. A constant that lies in a mapped
// file carries one, so that it need not be read.
struct ElementSummary {
  // Bounds on integers and bools, but for uint64.
  std::int64_t least = 0;
  std::int64_t greatest = 0;
  bool is_finite = false;  // Of floats. False says nothing.

  // Reads every element.
  static ElementSummary measure(const Tensor& tensor);
  // That of the tensor, or of the one that it is a view of. Null if there is none.
  static const ElementSummary* carried_by(const Tensor& tensor);
  // The same elements, which now carry it.
  Tensor attach_to(const Tensor& tensor) const;
};

}  // namespace fuseline

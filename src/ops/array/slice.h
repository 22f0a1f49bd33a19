#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ops/attrs.h"
#include "ops/type.h"

// Slice and StridedSlice as passes read them: axis by axis, with the masks already applied.
namespace fuseline::ops {

// What a slice takes from one axis of its input.
struct AxisSlice {
  // The first index. It is negative only on a dynamic dimension, and then counts from the end.
  Dim begin = 0;
  Dim count;
  Dim step = 1;
  bool is_whole = false;     // Every entry, in order.
  bool is_reversed = false;  // Every entry, last first.
  bool is_dropped = false;   // One index, as in x[3]: the result lacks this axis.
  // Which element of the `begin` operand is for this axis; -1 if none is.
  int entry = -1;
};

struct ResolvedSlice {
  std::vector<AxisSlice> axes;  // One for each axis of the input.
  std::vector<int> new_axes;    // The result's axes of size 1 that the slice adds.
  Dims shape;                   // The result's.

  // The one axis that is not taken whole. Absent if there are none or several, or any new axes.
  std::optional<int> only_axis() const;
};

// Absent if the ranks are unknown, or if the op is sure to refuse.
std::optional<ResolvedSlice> resolve_strided_slice(const Attrs& attrs, const Type& input,
                                                   const Type& begin, const Type& end,
                                                   const Type& strides);
std::optional<ResolvedSlice> resolve_slice(const Type& input, const Type& begin, const Type& size);

}  // namespace fuseline::ops

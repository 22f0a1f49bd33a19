#pragma once

#include "keras/call.h"

// Work along given axes that several families of layers share.
namespace fuseline::keras {

// first, first + 1, ..., up to `last` but without it.
Ints axis_range(int first, int last);
Value* move_axis(const Emitter& emit, Value* x, int from, int to);
// As numpy.repeat: each entry so many times in a row. `times` is an int32 scalar.
Value* repeat_entries(const Emitter& emit, Value* x, int axis, Value* times);
// With zeros. `amounts` has a pair for each axis from `first_axis`: before, and after.
Value* pad_axes(const Emitter& emit, Value* x, int first_axis, const Ints& amounts);
// x / max(norm, least_norm)
Value* l2_normalize(const Emitter& emit, Value* x, const Ints& axes, double least_norm);

// Where a convolution's or a pooling's input has its axes, by the `data_format` setting.
struct SpatialLayout {
  // Throws unless `x` has so many spatial axes.
  SpatialLayout(const Config& config, const Value* x, int spatial_rank);

  int first_axis() const { return is_channels_first ? 2 : 1; }
  Value* to_channels_last(const Emitter& emit, Value* x) const;
  Value* from_channels_last(const Emitter& emit, Value* x) const;

  int rank;  // The number of spatial axes.
  bool is_channels_first;
};

}  // namespace fuseline::keras

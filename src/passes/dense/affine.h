#pragma once

#include <optional>
#include <vector>

#include "graph/builder.h"

namespace fuseline::passes {

// input * scale + shift, with one finite scale and shift for each channel.
struct ChannelAffine {
  ir::Operand input;
  std::vector<double> scale;
  std::vector<double> shift;
  int node_count = 0;

  bool scales() const;
  bool shifts() const;
  // Moving a large shift across a product or a rounding would cancel the digits of the result.
  bool has_small_shift() const;
};

// The sizes of the last `axes` axes of a float32 value, if they are known and none is 0.
std::optional<Shape> channels_of(const ir::Type& type, int axes);

// A constant's number for each channel, as broadcasting against a value of this rank gives them.
// Empty if it varies along other axes, or would add some.
std::vector<double> spread_over(const Tensor& constant, const Shape& channels, int rank);

// The float32 arithmetic with constants that ends in `value`, followed back while nothing else
// reads its steps. The channels are the last `axes` axes, whose sizes must be known.
std::optional<ChannelAffine> affine_ending_in(const ir::Value& value, int axes = 1);

// What the arithmetic that ends in `value` starts from, whatever the constants' shapes. It is
// cheap, for rules to look at first.
ir::Value* affine_source(const ir::Value& value);

// A copy of float32 `values` whose channels, which vary fastest, are multiplied by `scale`.
Tensor scaled_channels(const Tensor& values, const std::vector<double>& scale);
// The same, with the shift added too.
Tensor mapped_channels(const Tensor& values, const ChannelAffine& affine);
Tensor float_vector(const std::vector<double>& values);

}  // namespace fuseline::passes

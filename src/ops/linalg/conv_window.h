#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "core/context.h"
#include "ops/attrs.h"
#include "ops/type.h"

// Where a convolution's filter lies over its input.
namespace fuseline::ops {

// A filter over one channels-last input. Three axes serve all: an image has size 1 on the first.
class ConvWindow {
 public:
  struct Axis {
    std::int64_t input = 1;
    std::int64_t taps = 1;
    std::int64_t output = 1;
    std::int64_t stride = 1;
    std::int64_t dilation = 1;
    std::int64_t padding_before = 0;
  };

  ConvWindow(std::int64_t batch, int spatial_rank, const std::array<Axis, 3>& axes)
      : batch_(batch), spatial_rank_(spatial_rank), axes_(axes) {}

  Shape output_shape(std::int64_t channels) const;
  std::int64_t taps() const { return axes_[0].taps * axes_[1].taps * axes_[2].taps; }
  // The axis along which the filter moves, if it covers the axes after that whole, and reads those
  // before it one position at a time. They can then count as channels and as batch.
  std::optional<Axis> only_axis() const;

  // Calls visit(tap, input pixel, count) for the taps of an output pixel that do not fall on
  // padding: `count` adjacent taps lie on adjacent pixels. Pixels are numbered through the batch.
  template <typename Visit>
  void for_each_run(std::int64_t pixel, const Visit& visit) const {
    std::array<std::int64_t, 3> origin{};
    for (int i = 2; i >= 0; --i) {
      origin[i] = -axes_[i].padding_before;
      if (axes_[i].output == 1) continue;  // Spares a division.
      origin[i] += pixel % axes_[i].output * axes_[i].stride;
      pixel /= axes_[i].output;
    }
    visit_axis<0>(origin, 0, pixel, visit);
  }

  // The same, as visit(tap, input pixel) for one tap at a time.
  template <typename Visit>
  void for_each_tap(std::int64_t pixel, const Visit& visit) const {
    for_each_run(pixel, [&](std::int64_t tap, std::int64_t source, std::int64_t count) {
      for (std::int64_t i = 0; i < count; ++i) visit(tap + i, source + i);
    });
  }

 private:
  template <int kAxis, typename Visit>
  void visit_axis(const std::array<std::int64_t, 3>& origin, std::int64_t tap, std::int64_t pixel,
                  const Visit& visit) const {
    if constexpr (kAxis == 3) {
      visit(tap, pixel, 1);
    } else {
      const Axis& axis = axes_[kAxis];
      if (kAxis == 2 && axis.dilation == 1) {
        const std::int64_t first = std::max<std::int64_t>(0, -origin[kAxis]);
        const std::int64_t count = std::min(axis.taps, axis.input - origin[kAxis]) - first;
        if (count <= 0) return;
        return visit(tap * axis.taps + first, pixel * axis.input + origin[kAxis] + first, count);
      }
      for (std::int64_t i = 0; i < axis.taps; ++i) {
        const std::int64_t at = origin[kAxis] + i * axis.dilation;
        if (at < 0 || at >= axis.input) continue;
        visit_axis<kAxis + 1>(origin, tap * axis.taps + i, pixel * axis.input + at, visit);
      }
    }
  }

  std::int64_t batch_;
  int spatial_rank_;
  std::array<Axis, 3> axes_;
};

// The attributes that all convolutions have: strides, dilations, padding and data_format.
class ConvAttrs {
 public:
  ConvAttrs(AttrReader& attrs, int spatial_rank);

  int rank() const { return spatial_rank_ + 2; }
  int channel_axis() const { return channels_first_ ? 1 : rank() - 1; }

  Type output_type(const Type& input, const Type& filter, Dim channels) const;
  // For a channels-last input.
  ConvWindow window(const Shape& input, const Shape& filter) const;

  // From the op's layout to channels last, and back.
  Tensor to_channels_last(const Context& context, const Tensor& tensor) const;
  Tensor from_channels_last(const Context& context, const Tensor& tensor) const;

 private:
  int spatial_axis(int index) const { return index + (channels_first_ ? 2 : 1); }
  ConvWindow::Axis place(int index, std::int64_t input, std::int64_t taps) const;

  int spatial_rank_;
  bool channels_first_ = false;
  bool pads_to_same_ = false;
  Ints strides_;
  Ints dilations_;
  Ints paddings_;  // Before and after each axis.
};

}  // namespace fuseline::ops

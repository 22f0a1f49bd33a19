#include "ops/linalg/conv_window.h"

#include <algorithm>
#include <limits>

#include "ops/array/strided_copy.h"

namespace fuseline::ops {
namespace {

// As in TensorFlow. It also keeps every position within 64 bits.
constexpr std::int64_t kLargest = std::numeric_limits<std::int32_t>::max();

// A list with `each` entries for every axis, of which only the spatial ones may be above `least`.
void check_by_axis(const Ints& values, int each, std::int64_t least, const ConvAttrs& attrs,
                   std::string_view name) {
  FL_CHECK(std::ssize(values) == each * attrs.rank(), "{} must have {} entries, but has {}", name,
           each * attrs.rank(), values.size());
  for (int i = 0; i < std::ssize(values); ++i) {
    const int axis = i / each;
    const std::int64_t most = axis == 0 || axis == attrs.channel_axis() ? least : kLargest;
    FL_CHECK(values[i] >= least && values[i] <= most,
             "{} must be in [{}, {}] on axis {}, but is {}", name, least, most, axis, values[i]);
  }
}

Tensor with_axis_moved(const Context& context, const Tensor& tensor, int from, int to) {
  if (from == to) return tensor;
  Shape order;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (axis != from) order.push_back(axis);
  }
  order.insert(to, from);
  return transposed(context, tensor, order);
}

}  // namespace

Shape ConvWindow::output_shape(std::int64_t channels) const {
  Shape shape{batch_};
  for (int i = 3 - spatial_rank_; i < 3; ++i) shape.push_back(axes_[i].output);
  shape.push_back(channels);
  return shape;
}

std::optional<ConvWindow::Axis> ConvWindow::only_axis() const {
  const auto is_covered = [](const Axis& axis) {
    return axis.taps == axis.input && axis.output == 1 && axis.padding_before == 0 &&
           (axis.dilation == 1 || axis.taps == 1);
  };
  const auto is_passed_on = [](const Axis& axis) {
    return axis.taps == 1 && axis.output == axis.input && axis.padding_before == 0 &&
           (axis.stride == 1 || axis.input == 1);
  };
  int moving = 2;
  while (moving > 0 && is_covered(axes_[moving])) --moving;
  if (!std::all_of(axes_.begin(), axes_.begin() + moving, is_passed_on)) return std::nullopt;
  return axes_[moving];
}

ConvAttrs::ConvAttrs(AttrReader& attrs, int spatial_rank) : spatial_rank_(spatial_rank) {
  const std::string space = spatial_rank == 2 ? "HW" : "DHW";
  const auto format = attrs.get<std::string>("data_format", "N" + space + "C");
  channels_first_ = format == "NC" + space;
  FL_CHECK(channels_first_ || format == "N" + space + "C",
           "data_format must be N{0}C or NC{0}, but is {1}", space, format);

  const auto padding = attrs.get<std::string>("padding");
  FL_CHECK(padding == "SAME" || padding == "VALID" || padding == "EXPLICIT",
           "padding must be SAME, VALID or EXPLICIT, but is {}", padding);
  pads_to_same_ = padding == "SAME";
  paddings_ = padding == "EXPLICIT" ? attrs.get<Ints>("explicit_paddings") : Ints(2 * rank(), 0);
  strides_ = attrs.get<Ints>("strides");
  dilations_ = attrs.get<Ints>("dilations", Ints(rank(), 1));
  check_by_axis(paddings_, 2, 0, *this, "explicit_paddings");
  check_by_axis(strides_, 1, 1, *this, "strides");
  check_by_axis(dilations_, 1, 1, *this, "dilations");
}

ConvWindow::Axis ConvAttrs::place(int index, std::int64_t input, std::int64_t taps) const {
  const int at = spatial_axis(index);
  ConvWindow::Axis axis{
      .input = input, .taps = taps, .stride = strides_[at], .dilation = dilations_[at]};
  const std::int64_t span = (taps - 1) * axis.dilation + 1;
  if (pads_to_same_) {
    axis.output = (input + axis.stride - 1) / axis.stride;
    axis.padding_before =
        std::max<std::int64_t>(0, (axis.output - 1) * axis.stride + span - input) / 2;
  } else {
    axis.padding_before = paddings_[2 * at];
    const std::int64_t padded = input + axis.padding_before + paddings_[2 * at + 1];
    axis.output = (padded - span + axis.stride) / axis.stride;
  }
  return axis;
}

Type ConvAttrs::output_type(const Type& input, const Type& filter, Dim channels) const {
  Dims shape(rank());
  shape[0] = input.dim(0);
  shape[channel_axis()] = channels;
  for (int i = 0; i < spatial_rank_; ++i) {
    const int at = spatial_axis(i);
    const Dim size = input.dim(at);
    const Dim taps = pads_to_same_ ? Dim(1) : filter.dim(i);
    if (!taps.is_known()) continue;
    if (size.is_known()) {
      const std::int64_t output = place(i, size.value(), taps.value()).output;
      if (output >= 0) shape[at] = output;
    } else if (strides_[at] == 1 && place(i, kLargest, taps.value()).output == kLargest) {
      shape[at] = size;
    }
  }
  return Type(input.dtype, shape);
}

ConvWindow ConvAttrs::window(const Shape& input, const Shape& filter) const {
  std::array<ConvWindow::Axis, 3> axes;
  for (int i = 0; i < spatial_rank_; ++i) {
    FL_CHECK(input[i + 1] <= kLargest && filter[i] <= kLargest,
             "the input {} or the filter {} is too large to convolve", input, filter);
    ConvWindow::Axis& axis = axes[3 - spatial_rank_ + i];
    axis = place(i, input[i + 1], filter[i]);
    FL_CHECK(axis.output >= 0, "the filter {} is larger than the input {}", filter, input);
  }
  return {input[0], spatial_rank_, axes};
}

Tensor ConvAttrs::to_channels_last(const Context& context, const Tensor& tensor) const {
  return with_axis_moved(context, tensor, channel_axis(), rank() - 1);
}

Tensor ConvAttrs::from_channels_last(const Context& context, const Tensor& tensor) const {
  return with_axis_moved(context, tensor, rank() - 1, channel_axis());
}

}  // namespace fuseline::ops

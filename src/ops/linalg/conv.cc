#include <algorithm>
#include <cstring>

#include "core/visit.h"
#include "ops/array/strided_copy.h"
#include "ops/axis_map.h"
#include "ops/linalg/batched_product.h"
#include "ops/linalg/conv_window.h"
#include "ops/linalg/sequence_conv.h"
#include "ops/math/cast.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/weights/weight_packer.h"

namespace fuseline::ops {
namespace {

// A patch is what the filter covers for one output pixel. Patches are made for so many pixels at a
// time that they stay in the L2 cache, but enough for a product to run at full speed.
std::int64_t pixels_at_once(const Context& context, std::int64_t patch_size) {
  constexpr std::int64_t kElements = std::int64_t{1} << 16U;
  return std::max<std::int64_t>(96, kElements / patch_size) * context.threads().size();
}

void check_operands(const Tensor& image, const Tensor& filter, const ConvAttrs& attrs) {
  expect_rank(image, attrs.rank(), "the input");
  expect_rank(filter, attrs.rank(), "the filter");
  expect_dtype(filter, image.dtype(), "the filter");
}

// The patches of `count` pixels from `first`, as [groups, count, taps * channels of a group].
Tensor patches_of(const Context& context, const Tensor& input, const ConvWindow& window,
                  std::int64_t groups, std::int64_t first, std::int64_t count) {
  const std::int64_t channels = input.shape().back() / groups;
  const std::int64_t bytes = channels * element_bytes(input);
  const std::int64_t taps = window.taps();
  Tensor patches = context.zeros(input.dtype(), {groups, count, taps * channels});
  const std::byte* const from = input.bytes();
  std::byte* const to = patches.mutable_bytes();
  const auto copy_patches = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      window.for_each_run(first + i, [&](std::int64_t tap, std::int64_t pixel, std::int64_t run) {
        std::byte* const place = to + (i * taps + tap) * bytes;
        if (groups == 1) {
          std::memcpy(place, from + pixel * bytes, run * bytes);
          return;
        }
        for (std::int64_t group = 0; group < groups; ++group) {
          copy_runs(from + (pixel * groups + group) * bytes, groups * bytes,
                    place + group * count * taps * bytes, bytes, run, bytes);
        }
      });
    }
  };
  context.threads().parallel_for(count, 20 + 0.05 * groups * taps * bytes, copy_patches);
  return patches;
}

// Conv2D and Conv3D, as products of patches with the filter.
class Conv final : public Op {
 public:
  Conv(AttrReader& attrs, int spatial_rank) : attrs_(attrs, spatial_rank) {}

  Types infer(const OperandTypes& in) const override {
    if (!is_numeric(in[0].dtype)) refuse_unsupported(in[0].dtype);
    return {attrs_.output_type(in[0], in[1], in[1].dim(-1))};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep(In(0), 0, Out(), 0);
  }

  void lower(const OperandTypes& in, WeightPacker& packer) override {
    const Tensor& filter = in[1].constant;
    if (!filter.defined() || filter.rank() != attrs_.rank()) return;
    const Dim channels = in[0].dim(attrs_.channel_axis());
    const std::int64_t in_group = filter.dim(filter.rank() - 2);
    const std::int64_t groups =
        channels.is_known() && in_group > 0 ? channels.value() / in_group : 1;
    if (filter.size() == 0 || groups <= 0 || filter.shape().back() % groups != 0) return;
    const MatrixStack stack = by_group(filter.shape(), groups);
    feeds_rounding_ = packer.precision() == Precision::kInt8;
    if (channels.is_known()) {
      const Ints taps = groups == 1 ? taps_of_sequence(in[0], filter.shape()) : Ints();
      return filter_.narrow_or_lower(in, 1, stack, packer, taps);
    }
    filter_.lower(in, 1, stack, packer);
    if (packer.precision() != Precision::kExact) {
      packer.keep_wide("its input's number of channels is not known");
    }
  }

  void run(Call& call) const override {
    const Context& context = call.context();
    const Tensor& filter = call[1];
    check_operands(call[0], filter, attrs_);
    const Tensor input = attrs_.to_channels_last(context, call[0]);
    const std::int64_t groups = groups_of(input, filter);
    const ConvWindow window = attrs_.window(input.shape(), filter.shape());
    const std::int64_t channels = filter.shape().back();
    if (input.size() == 0 || filter.size() == 0) {
      const Tensor zeros = context.zeros(input.dtype(), window.output_shape(channels));
      FL_CHECK(input.size() == 0 || zeros.size() == 0, "the filter {} has no taps", filter.shape());
      call.output() = attrs_.from_channels_last(context, zeros);
      return;
    }
    const std::int64_t depth = filter.size() / channels;
    Tensor output = context.allocate(input.dtype(), window.output_shape(channels));
    const ProductWeights packed = filter_.weights_as(by_group(filter.shape(), groups));
    const bool is_done =
        packed && groups == 1 && input.dtype() == DType::kFloat32 && output.size() > 0 &&
        try_convolve_sequences(context, input, window, packed, feeds_rounding_, output);
    const std::int64_t pixels = is_done ? 0 : output.size() / channels;
    const std::int64_t step = pixels_at_once(context, depth * groups);
    for (std::int64_t first = 0; first < pixels; first += step) {
      const std::int64_t count = std::min(step, pixels - first);
      const Tensor patches = patches_of(context, input, window, groups, first, count);
      Tensor part = output.view(first * channels, {count, channels});
      multiply_stacks(context, {patches, MatrixStack::on_last_axes(patches.shape())},
                      {filter, by_group(filter.shape(), groups)}, filter_,
                      by_group(part.shape(), groups), part);
    }
    call.output() = attrs_.from_channels_last(context, output);
  }

 private:
  // If the filter moves along one axis, its terms for each step there. As parts of narrow weights,
  // those let equal steps be multiplied once.
  Ints taps_of_sequence(const Type& input, const Shape& filter) const {
    constexpr std::int64_t kLeastTermsEach = 48;
    const int spatial_rank = filter.rank() - 2;
    const int first_spatial = attrs_.channel_axis() == 1 ? 2 : 1;
    int axis = 0;
    while (axis < spatial_rank && filter[axis] == 1) ++axis;
    if (axis == spatial_rank) return {};
    for (int later = axis + 1; later < spatial_rank; ++later) {
      if (!input.dim(first_spatial + later).is(filter[later])) return {};
    }
    const std::int64_t terms = filter.element_count(axis + 1, filter.rank() - 1);
    return terms >= kLeastTermsEach ? Ints(filter[axis], terms) : Ints();
  }

  // A matrix for each group, with its share of the last axis as columns.
  static MatrixStack by_group(const Shape& shape, std::int64_t groups) {
    const std::int64_t columns = shape.back() / groups;
    return {.batch = {groups},
            .batch_strides = {columns},
            .rows = shape.element_count(0, shape.rank() - 1),
            .columns = columns,
            .row_stride = shape.back()};
  }

  static std::int64_t groups_of(const Tensor& input, const Tensor& filter) {
    const std::int64_t channels = input.shape().back();
    const std::int64_t in_group = filter.dim(filter.rank() - 2);
    const std::int64_t groups = in_group == 0 ? 0 : std::max<std::int64_t>(1, channels / in_group);
    FL_CHECK(groups > 0 && channels % in_group == 0 && filter.shape().back() % groups == 0,
             "the filter {} does not fit an input with {} channels", filter.shape(), channels);
    return groups;
  }

  ConvAttrs attrs_;
  ProductOperand filter_;
  bool feeds_rounding_ = false;
};

// The two ops below sum in their own loops, which exist for float32 and float64.
DType summing_dtype(DType dtype) {
  if (!is_floating(dtype)) refuse_unsupported(dtype);
  return dtype == DType::kFloat64 ? dtype : DType::kFloat32;
}

using kernels::add_products;

void add_products(const double* a, const double* b, std::int64_t count, double* sums) {
  for (std::int64_t i = 0; i < count; ++i) sums[i] += a[i] * b[i];
}

class DepthwiseConv final : public Op {
 public:
  explicit DepthwiseConv(AttrReader& attrs) : attrs_(attrs, 2) {}

  Types infer(const OperandTypes& in) const override {
    if (!is_floating(in[0].dtype)) refuse_unsupported(in[0].dtype);
    return {attrs_.output_type(in[0], in[1], in[1].dim(2) * in[1].dim(3))};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep(In(0), 0, Out(), 0);
  }

  void run(Call& call) const override {
    const Context& context = call.context();
    check_operands(call[0], call[1], attrs_);
    const DType dtype = summing_dtype(call[0].dtype());
    const Tensor input = cast(context, attrs_.to_channels_last(context, call[0]), dtype);
    const Tensor filter = cast(context, call[1], dtype);
    FL_CHECK(filter.dim(2) == input.dim(3), "the filter {} does not fit an input with {} channels",
             filter.shape(), input.dim(3));
    const ConvWindow window = attrs_.window(input.shape(), filter.shape());
    Tensor output = context.zeros(dtype, window.output_shape(filter.shape().element_count(2, 4)));
    if (output.size() > 0 && filter.size() > 0) {
      // With each channel repeated for its multiples, a tap is an elementwise product.
      const Tensor repeated = tiled(context, input.reshaped({input.size(), 1}), {1, filter.dim(3)});
      visit(WideFloatTypes{}, dtype,
            [&]<typename T>() { add_taps<T>(context, repeated, filter, window, output); });
    }
    call.output() = attrs_.from_channels_last(context, cast(context, output, call[0].dtype()));
  }

 private:
  template <typename T>
  static void add_taps(const Context& context, const Tensor& input, const Tensor& filter,
                       const ConvWindow& window, Tensor& output) {
    const std::int64_t width = filter.dim(2) * filter.dim(3);
    const T* const values = input.data<T>().data();
    const T* const weights = filter.data<T>().data();
    const auto add_pixels = [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t pixel = first; pixel < last; ++pixel) {
        context.check_deadline();
        T* sums = &output.mutable_data<T>()[pixel * width];
        window.for_each_tap(pixel, [&](std::int64_t tap, std::int64_t source) {
          add_products(values + source * width, weights + tap * width, width, sums);
        });
      }
    };
    context.threads().parallel_for(output.size() / width, 0.1 * filter.size(), add_pixels);
  }

  ConvAttrs attrs_;
};

// A transposed convolution: each pixel, times the filter, is added back over its patch.
class ConvBackpropInput final : public Op {
 public:
  explicit ConvBackpropInput(AttrReader& attrs) : attrs_(attrs, 2) {}

  Types infer(const OperandTypes& in) const override {
    if (!is_floating(in[2].dtype)) refuse_unsupported(in[2].dtype);
    Dims shape = in[0].spelled_shape().value_or(Dims(4));
    if (shape.size() == 2) {
      shape.insert(shape.begin(), Dim());
      shape.insert(shape.begin() + attrs_.channel_axis(), Dim());
    }
    shape.resize(4);
    shape[0] = merge(in[2].dim(0), shape[0]);
    shape[attrs_.channel_axis()] = merge(in[1].dim(2), shape[attrs_.channel_axis()]);
    return {Type(in[2].dtype, shape)};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.keep(In(2), 0, Out(), 0);
    if (in[0].dim(0).is(2)) return;
    map.read_size(0, 0, map.label(Out(), 0));
    for (const int axis : {1, 2, 3}) map.read_size(0, axis);
  }

  void run(Call& call) const override {
    const Context& context = call.context();
    check_operands(call[2], call[1], attrs_);
    const DType dtype = summing_dtype(call[2].dtype());
    const Tensor filter = cast(context, call[1], dtype);
    const Tensor input = cast(context, attrs_.to_channels_last(context, call[2]), dtype);
    const Shape shape = output_shape(call[0], input.dim(0), filter.dim(2));
    const ConvWindow window = attrs_.window(shape, filter.shape());
    expect_shape(input, window.output_shape(filter.dim(3)), "an input, with its channels last,");
    Tensor output = context.zeros(dtype, shape);
    if (input.size() > 0 && filter.size() > 0) {
      visit(WideFloatTypes{}, dtype,
            [&]<typename T>() { add_patches<T>(context, input, filter, window, output); });
    }
    call.output() = attrs_.from_channels_last(context, cast(context, output, call[2].dtype()));
  }

 private:
  // With the channels last. `sizes` has all four sizes, or just the height and width.
  Shape output_shape(const Tensor& sizes, std::int64_t batch, std::int64_t channels) const {
    const Shape asked = spelled_shape(sizes, "the output's sizes");
    if (asked.rank() == 2) return {batch, asked[0], asked[1], channels};
    FL_CHECK(asked.rank() == 4 && asked[attrs_.channel_axis()] == channels,
             "the output must have rank 4 and the filter's {} channels, but its shape is {}",
             channels, asked);
    Shape shape = asked;
    shape.erase(attrs_.channel_axis());
    shape.push_back(channels);
    return shape;
  }

  template <typename T>
  static void add_patches(const Context& context, const Tensor& input, const Tensor& filter,
                          const ConvWindow& window, Tensor& output) {
    const std::int64_t channels = filter.dim(2);
    const std::int64_t depth = filter.dim(3);
    const std::int64_t patch_size = filter.size() / depth;
    const std::int64_t pixels = input.size() / depth;
    const std::int64_t step = pixels_at_once(context, patch_size);
    for (std::int64_t first = 0; first < pixels; first += step) {
      const std::int64_t count = std::min(step, pixels - first);
      const Tensor patches = batched_product(context, input.view(first * depth, {count, depth}),
                                             filter.reshaped({patch_size, depth}), {.b = true});
      for (std::int64_t i = 0; i < count; ++i) {
        window.for_each_tap(first + i, [&](std::int64_t tap, std::int64_t pixel) {
          const T* terms = &patches.data<T>()[i * patch_size + tap * channels];
          T* sums = &output.mutable_data<T>()[pixel * channels];
          for (std::int64_t c = 0; c < channels; ++c) sums[c] += terms[c];
        });
      }
    }
  }

  ConvAttrs attrs_;
};

const OpFamily kConvFamily{
    "convolution",
    {define<Conv, 2>("Conv2D"_op, {.operands = {"input", "filter"}}),
     define<Conv, 3>("Conv3D"_op, {.operands = {"input", "filter"}}),
     define<DepthwiseConv>("DepthwiseConv2dNative"_op, {.operands = {"input", "filter"}}),
     define<ConvBackpropInput>("Conv2DBackpropInput"_op,
                               {.operands = {"input_sizes", "filter", "out_backprop"}})}};

}  // namespace
}  // namespace fuseline::ops

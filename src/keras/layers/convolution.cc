// Convolutions. They run with the channels last, and one over a single axis as an image of one row.
#include "keras/layers/convolution.h"

#include <algorithm>

#include "core/check.h"
#include "keras/layers/activation.h"
#include "keras/layers/axes.h"
#include "keras/table.h"

namespace fuseline::keras {
namespace {

class Convolution {
 public:
  Convolution(const Call& call, int rank)
      : call_(call),
        layout_(call.config(), call.input().value, rank),
        input_(layout_.to_channels_last(call, call.float_input().value)),
        taps_(call.config().sizes("kernel_size", rank)),
        strides_(call.config().sizes("strides", rank, 1)),
        dilations_(call.config().sizes("dilation_rate", rank, 1)),
        padding_(call.config().choice("padding", {"valid", "same", "causal"})) {
    call.config().ignore({"rank"});
    if (padding_ == "causal" && rank != 1) call.config().refuse("padding");
  }

  // -1 if the model leaves it open.
  std::int64_t channels() const { return size_or_unknown(input_, -1); }

  // With an axis for each spatial one, and then these two.
  Value* kernel(std::string_view name, std::int64_t rows, std::int64_t columns) const {
    Ints shape = taps_;
    shape.insert(shape.end(), {rows, columns});
    return call_.release().at_least(2) ? as_image(call_.weight(name, shape), 0)
                                       : keras_1_kernel(name, shape);
  }

  Value* apply(ir::OpId op, Value* kernel) const {
    const bool pads_itself =
        padding_ == "causal" || (padding_ == "same" && call_.release().is_theano);
    Value* x = pads_itself ? pad_axes(call_, input_, 1, own_padding()) : input_;
    return call_.op(op, {as_image(x, 1), kernel}, attrs(padding_ == "same" && !pads_itself));
  }

  Value* apply_transposed(Value* kernel, std::int64_t filters) const {
    if (padding_ == "causal" || call_.release().is_theano) call_.config().refuse("padding");
    Ints extra = call_.config().integers("output_padding");
    if (extra.size() == 1) extra.resize(layout_.rank, extra[0]);
    if (!extra.empty() && std::ssize(extra) != layout_.rank)
      call_.config().refuse("output_padding");
    std::vector<Value*> sizes{call_.size(input_, 0)};
    if (layout_.rank == 1) sizes.push_back(call_.int_scalar(1));
    for (int i = 0; i < layout_.rank; ++i) {
      std::int64_t growth =
          padding_ == "same" ? 0 : std::max<std::int64_t>(span(i) - strides_[i], 0);
      if (!extra.empty()) {
        if (extra[i] < 0 || extra[i] >= strides_[i]) call_.config().refuse("output_padding");
        growth = (padding_ == "same" ? span(i) % 2 : span(i)) + extra[i] - strides_[i];
      }
      Value* stretched = call_.mul(call_.size(input_, i + 1), call_.int_scalar(strides_[i]));
      sizes.push_back(call_.add(stretched, call_.int_scalar(growth)));
    }
    sizes.push_back(call_.int_scalar(filters));
    return call_.op("Conv2DBackpropInput"_op, {call_.stack(sizes), kernel, as_image(input_, 1)},
                    attrs(padding_ == "same"));
  }

  // The bias and the activation. A softmax is over the last axis, wherever the channels are.
  Outputs finish(Value* y) const {
    if (layout_.rank == 1) y = call_.squeeze(y, 1);
    if (call_.config().flag("use_bias", true)) {
      y = call_.op("BiasAdd"_op, {y, call_.weight("bias", {size_or_unknown(y, -1)})});
    }
    return {
        activate(call_, call_.config().get("activation"), layout_.from_channels_last(call_, y))};
  }

 private:
  std::int64_t span(int axis) const { return (taps_[axis] - 1) * dilations_[axis] + 1; }

  Value* as_image(Value* x, int row_axis) const {
    return layout_.rank == 1 ? call_.expand_dims(x, row_axis) : x;
  }

  // Causal padding, or Theano's "same", which puts an odd zero in front.
  Ints own_padding() const {
    Ints amounts;
    for (int i = 0; i < layout_.rank; ++i) {
      const std::int64_t after = padding_ == "causal" ? 0 : (span(i) - 1) / 2;
      amounts.insert(amounts.end(), {span(i) - 1 - after, after});
    }
    return amounts;
  }

  ir::Attrs attrs(bool pads_to_same) const {
    const auto for_all_axes = [&](Ints values) {
      values.insert(values.begin(), layout_.rank == 1 ? 2 : 1, 1);
      values.push_back(1);
      return values;
    };
    return {{"strides", for_all_axes(strides_)},
            {"dilations", for_all_axes(dilations_)},
            {"padding", pads_to_same ? "SAME" : "VALID"}};
  }

  // Over one axis it is an image of one column.
  Value* keras_1_kernel(std::string_view name, Ints shape) const {
    if (layout_.rank == 1) shape.insert(shape.begin() + 1, 1);
    const int rank = static_cast<int>(shape.size());
    Ints order = axis_range(0, rank);
    if (has_filters_first(call_.config(), call_.weight_tensor(name, Ints(rank, -1)))) {
      std::rotate(shape.begin(), shape.end() - 2, shape.end());
      std::swap(shape[0], shape[1]);
      order = axis_range(2, rank);
      order.insert(order.end(), {1, 0});
    }
    if (layout_.rank == 1) std::swap(order[0], order[1]);
    return call_.transpose(call_.weight(name, shape), order);
  }

  const Call& call_;
  SpatialLayout layout_;
  Value* input_;
  Ints taps_;
  Ints strides_;
  Ints dilations_;
  std::string_view padding_;
};

void expect_one_group(const Config& config) {
  if (config.size("groups", 1) != 1) config.refuse("groups");
}

WeightSpecs kernel_and_bias(const Config& config, const Release& /*release*/) {
  return {{"kernel"}, {"bias", config.flag("use_bias", true)}};
}

template <int kRank>
Outputs conv(const Call& call) {
  const Config& config = call.config();
  config.ignore({"lora_rank", "lora_alpha"});  // The file has the merged kernel.
  const Convolution convolution(call, kRank);
  const std::int64_t channels = convolution.channels();
  const std::int64_t groups = config.size("groups", 1);
  Value* kernel =
      convolution.kernel("kernel", channels < 0 ? -1 : channels / groups, config.size("filters"));
  return convolution.finish(convolution.apply(kRank == 3 ? "Conv3D"_op : "Conv2D"_op, kernel));
}

template <int kRank>
Outputs conv_transpose(const Call& call) {
  expect_one_group(call.config());
  const Convolution convolution(call, kRank);
  const std::int64_t filters = call.config().size("filters");
  Value* kernel = convolution.kernel("kernel", filters, convolution.channels());
  return convolution.finish(convolution.apply_transposed(kernel, filters));
}

Value* convolve_each_channel(const Call& call, const Convolution& convolution) {
  expect_one_group(call.config());
  const std::int64_t multiplier = call.config().size("depth_multiplier", 1);
  return convolution.apply("DepthwiseConv2dNative"_op,
                           convolution.kernel("kernel", convolution.channels(), multiplier));
}

template <int kRank>
Outputs depthwise_conv(const Call& call) {
  const Convolution convolution(call, kRank);
  return convolution.finish(convolve_each_channel(call, convolution));
}

WeightSpecs separable_weights(const Config& config, const Release& /*release*/) {
  return {{"kernel"}, {"pointwise_kernel"}, {"bias", config.flag("use_bias", true)}};
}

template <int kRank>
Outputs separable_conv(const Call& call) {
  const Convolution convolution(call, kRank);
  Value* x = convolve_each_channel(call, convolution);
  Ints shape(kRank, 1);
  shape.insert(shape.end(), {size_or_unknown(x, -1), call.config().size("filters")});
  Value* kernel = call.weight("pointwise_kernel", shape);
  return convolution.finish(call.op("Conv2D"_op,
                                    {x, kRank == 1 ? call.expand_dims(kernel, 0) : kernel},
                                    {{"strides", Ints(4, 1)}, {"padding", "VALID"}}));
}

// A convolution with other weights at each position.
Outputs locally_connected_1d(const Call& call) {
  const Config& config = call.config();
  if (config.integer("implementation", 1) != 1) config.refuse("implementation");
  config.choice("padding", {"valid"});
  config.choice("data_format", {"channels_last"});
  Value* x = call.float_input().value;
  const std::int64_t taps = config.sizes("kernel_size", 1)[0];
  const std::int64_t filters = config.size("filters");
  Value* kernel = call.weight("kernel", {-1, -1, filters});
  const std::int64_t positions = known_size(kernel, 0);
  const auto counting = [&](std::int64_t count) {
    return call.op("Range"_op, {call.int_scalar(0), call.int_scalar(count), call.int_scalar(1)});
  };
  Value* starts = call.mul(counting(positions), call.int_scalar(config.sizes("strides", 1, 1)[0]));
  Value* steps = call.add(call.expand_dims(starts, 1), counting(taps));
  Value* windows = call.op("GatherV2"_op, {x, steps, call.int_scalar(1)});
  Value* y = call.op("Einsum"_op, {windows, call.reshape(kernel, {positions, taps, -1, filters})},
                     {{"equation", "bptc,ptcf->bpf"}});
  if (config.flag("use_bias", true)) y = call.add(y, call.weight("bias", {positions, filters}));
  return {activate(call, config.get("activation"), y)};
}

}  // namespace

bool has_filters_first(const Config& config, const Tensor& kernel) {
  const Ints taps = config.integers("kernel_size");
  if (taps.size() != 1 || kernel.rank() != 4)
    return config.text("data_format", "") == "channels_first";
  return kernel.dim(0) != taps[0] || kernel.dim(1) != 1 || kernel.dim(3) != config.size("filters");
}

Family convolution_layers() {
  return {"Convolution",
          {{"Conv1D", conv<1>, kernel_and_bias},
           {"Conv2D", conv<2>, kernel_and_bias},
           {"Conv3D", conv<3>, kernel_and_bias},
           {"Conv1DTranspose", conv_transpose<1>, kernel_and_bias},
           {"Conv2DTranspose", conv_transpose<2>, kernel_and_bias},
           {"DepthwiseConv1D", depthwise_conv<1>, kernel_and_bias},
           {"DepthwiseConv2D", depthwise_conv<2>, kernel_and_bias},
           {"LocallyConnected1D", locally_connected_1d, kernel_and_bias},
           {"SeparableConv1D", separable_conv<1>, separable_weights},
           {"SeparableConv2D", separable_conv<2>, separable_weights}}};
}

}  // namespace fuseline::keras

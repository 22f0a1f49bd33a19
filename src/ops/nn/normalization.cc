#include <algorithm>
#include <cmath>

#include "core/tensor_values.h"
#include "kernels/normalize.h"
#include "ops/axis_map.h"
#include "ops/math/axis_split.h"
#include "ops/math/cast.h"
#include "ops/math/elementwise.h"
#include "ops/nn/data_format.h"
#include "ops/operand_checks.h"
#include "ops/supported_dtypes.h"

namespace fuseline::ops {
namespace {

using PerChannel = std::vector<double>;

struct Moments {
  PerChannel mean;
  PerChannel variance;
};

PerChannel per_channel(const Tensor& values, std::int64_t channels, std::string_view role) {
  expect_shape(values, {channels}, role);
  return to_doubles(values);
}

// Calls body(position, channel) for each element.
template <typename Body>
void for_each_element(const AxisSplit& split, const Body& body) {
  for (std::int64_t i = 0; i < split.outer * split.length * split.inner;) {
    for (std::int64_t channel = 0; channel < split.length; ++channel) {
      for (const std::int64_t end = i + split.inner; i < end; ++i) body(i, channel);
    }
  }
}

Moments moments_of(const Tensor& tensor, const AxisSplit& split) {
  const std::vector<double> x = to_doubles(tensor);
  const auto count = static_cast<double>(split.outer * split.inner);
  Moments moments{PerChannel(split.length), PerChannel(split.length)};
  for_each_element(split, [&](std::int64_t i, std::int64_t c) { moments.mean[c] += x[i]; });
  for (double& sum : moments.mean) sum /= count;
  for_each_element(split, [&](std::int64_t i, std::int64_t c) {
    moments.variance[c] += (x[i] - moments.mean[c]) * (x[i] - moments.mean[c]);
  });
  for (double& sum : moments.variance) sum /= count;
  return moments;
}

// (x - mean) / sqrt(variance + epsilon) * scale + offset
Tensor normalized(const Context& context, const Tensor& input, const AxisSplit& split,
                  const Moments& moments, float epsilon, PerChannel scale,
                  const PerChannel& offset) {
  for (std::int64_t c = 0; c < split.length; ++c)
    scale[c] /= std::sqrt(moments.variance[c] + epsilon);
  const Tensor x = cast(context, input, widened(input.dtype()));
  Tensor out = context.allocate(x.dtype(), x.shape());
  visit(WideFloatTypes{}, x.dtype(), [&]<typename T>() {
    const std::span<const T> from = x.data<T>();
    const std::span<T> to = out.mutable_data<T>();
    for_each_element(split, [&](std::int64_t i, std::int64_t c) {
      to[i] = static_cast<T>((from[i] - moments.mean[c]) * scale[c] + offset[c]);
    });
  });
  return cast(context, out, input.dtype());
}

// Takes x, scale, offset, mean and variance. Gives y, the running mean and variance, the mean and
// variance that were used, and a scalar that only a GPU would fill.
class FusedBatchNorm final : public Op {
 public:
  explicit FusedBatchNorm(AttrReader& attrs)
      : epsilon_(attrs.get<float>("epsilon", 1e-4F)),
        batch_weight_(attrs.get<float>("exponential_avg_factor", 1.0F)),
        is_training_(attrs.get<bool>("is_training", true)),
        channels_first_(reads_channels_first(attrs)) {}

  Types infer(const OperandTypes& in) const override {
    if (!is_floating(in[1].dtype)) refuse_unsupported(in[1].dtype);
    const Type channels = Type::vector(in[1].dtype, in[1].dim(0));
    return {in[0].layout(), channels, channels, channels, channels, Type::scalar(in[1].dtype)};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    if (!is_training_) map.keep_all_but(In(0), Out(), Ints{channels_first_ ? 1 : -1});
  }

  void run(Call& call) const override {
    const Tensor& x = call[0];
    FL_CHECK(x.rank() == 4 || x.rank() == 5, "expected x of rank 4 or 5, found shape {}",
             x.shape());
    const AxisSplit split = AxisSplit::of(x.shape(), channels_first_ ? 1 : x.rank() - 1);
    const std::int64_t channels = split.length;
    PerChannel scale = per_channel(call[1], channels, "the scale");
    Moments running{PerChannel(channels), PerChannel(channels)};
    if (!is_training_ || batch_weight_ != 1) {
      running = {per_channel(call[3], channels, "the mean"),
                 per_channel(call[4], channels, "the variance")};
    }
    const Moments used = is_training_ ? moments_of(x, split) : running;
    call.output(0) = normalized(call.context(), x, split, used, epsilon_, std::move(scale),
                                per_channel(call[2], channels, "the offset"));

    const auto count = static_cast<double>(split.outer * split.inner);
    const double unbiasing = count / std::max(count - 1, 1.0);
    for (std::int64_t c = 0; is_training_ && c < channels; ++c) {
      running.mean[c] += batch_weight_ * (used.mean[c] - running.mean[c]);
      running.variance[c] += batch_weight_ * (used.variance[c] * unbiasing - running.variance[c]);
    }
    const std::array<const PerChannel*, 4> statistics{&running.mean, &running.variance, &used.mean,
                                                      &used.variance};
    for (int k = 1; k <= 4; ++k) {
      if (call.wants(k))
        call.output(k) = from_doubles(call[1].dtype(), {channels}, *statistics[k - 1]);
    }
    if (call.wants(5)) call.output(5) = call.context().zeros(call[1].dtype(), {});
  }

 private:
  float epsilon_;
  float batch_weight_;
  bool is_training_;
  bool channels_first_;
};

// Takes x, mean, variance, offset and scale.
class BatchNormWithGlobalNormalization final : public Op {
 public:
  explicit BatchNormWithGlobalNormalization(AttrReader& attrs)
      : epsilon_(attrs.get<float>("variance_epsilon")),
        has_scale_(attrs.get<bool>("scale_after_normalization")) {}

  Types infer(const OperandTypes& in) const override {
    expect_supported(FloatTypes{}, in[0].dtype);
    return {in[0].layout()};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_leading(In(0), Out(), 3);
  }

  void run(Call& call) const override {
    expect_rank(call[0], 4, "the input");
    const std::int64_t channels = call[0].dim(3);
    const Moments moments{per_channel(call[1], channels, "the mean"),
                          per_channel(call[2], channels, "the variance")};
    call.output() =
        normalized(call.context(), call[0], AxisSplit::of(call[0].shape(), 3), moments, epsilon_,
                   has_scale_ ? per_channel(call[4], channels, "gamma") : PerChannel(channels, 1),
                   per_channel(call[3], channels, "beta"));
  }

 private:
  float epsilon_;
  bool has_scale_;
};

// LayerNorm(x, scale, offset) in float32, over as many last axes of x as the scale has.
class LayerNorm final : public Op {
 public:
  explicit LayerNorm(AttrReader& attrs) : epsilon_(attrs.get<float>("epsilon")) {}

  Types infer(const OperandTypes& in) const override { return {in[0].layout()}; }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    if (in[1].shape) map.keep_leading(In(0), Out(), in[0].rank() - in[1].rank());
  }

  void run(Call& call) const override {
    const Shape shape = call[0].shape();
    expect_min_rank(call[0], call[1].rank(), "the input");
    expect_shape(call[1], shape.slice(shape.rank() - call[1].rank(), shape.rank()), "the scale");
    expect_shape(call[2], call[1].shape(), "the offset");
    const float* x = call[0].data<float>().data();
    const std::int64_t columns = call[1].size();
    const kernels::LayerNormParameters parameters{call[1].data<float>().data(),
                                                  call[2].data<float>().data(), epsilon_};
    const std::span<float> out =
        reuse_or_allocate(call, DType::kFloat32, shape).mutable_data<float>();
    if (out.empty()) return;
    call.threads().parallel_for(static_cast<std::int64_t>(out.size()) / columns,
                                20 + 0.3 * static_cast<double>(columns),
                                [&](std::int64_t begin, std::int64_t end) {
                                  kernels::layer_norm(x + begin * columns, end - begin, columns,
                                                      parameters, &out[begin * columns]);
                                });
  }

 private:
  float epsilon_;
};

// Half the sum of squares.
class L2Loss final : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    if (!is_floating(in[0].dtype)) refuse_unsupported(in[0].dtype);
    return {Type::scalar(in[0].dtype)};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    double loss = 0;
    for (const double value : to_doubles(call[0])) loss += value * value / 2;
    call.output() = from_doubles(call[0].dtype(), {}, {&loss, 1});
  }
};

const OpFamily kNormalizationFamily{
    "neural networks",
    {
        define<BatchNormWithGlobalNormalization>("BatchNormWithGlobalNormalization"_op,
                                                 {.operands = {"t", "m", "v", "beta", "gamma"}}),
        define<FusedBatchNorm>("FusedBatchNormV3"_op,
                               {.operands = {"x", "scale", "offset", "mean", "variance"},
                                .aliases = {"FusedBatchNorm", "FusedBatchNormV2"}}),
        define<L2Loss>("L2Loss"_op, {.operands = {"t"}}),
        define<LayerNorm>("LayerNorm"_op,
                          {.operands = {"x", "scale", "offset"}, .internal = true, .fused = true}),
    }};

}  // namespace
}  // namespace fuseline::ops

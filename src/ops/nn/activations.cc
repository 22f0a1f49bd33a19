#include <cmath>

#include "ops/axis_map.h"
#include "ops/math/arithmetic.h"
#include "ops/math/cast.h"
#include "ops/nn/data_format.h"
#include "ops/operand_checks.h"

namespace fuseline::ops {
namespace {

using F = kernels::FloatFunction;

constexpr auto kRelu = unary(Numbers{}, []<typename T>(T x) { return larger<T>(x, 0); })
                           .with(F::kRelu)
                           .with(IntegerRule::kRelu);
constexpr auto kRelu6 = unary(Numbers{}, []<typename T>(T x) {
                          return smaller<T>(larger<T>(x, 0), 6);
                        }).with(F::kRelu6);
constexpr auto kLeakyRelu = binary(Doubles{}, [](double x, double slope) {
                              return x > 0 ? x : x * slope;
                            }).with(F::kLeakyRelu);
constexpr auto kElu =
    unary(Doubles{}, [](double x) { return x < 0 ? std::expm1(x) : x; }).with(F::kElu);
constexpr auto kSelu = unary(Doubles{}, [](double x) {
                         return x < 0 ? 1.7580993408473768 * std::expm1(x) : 1.0507009873554805 * x;
                       }).with(F::kSelu);
constexpr auto kSoftplus = unary(Doubles{}, [](double x) {
                             return larger(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
                           }).with(F::kSoftplus);
constexpr auto kSoftsign =
    unary(Doubles{}, [](double x) { return x / (std::abs(x) + 1); }).with(F::kSoftsign);

class LeakyRelu final : public ElementwiseOp {
 public:
  explicit LeakyRelu(AttrReader& attrs)
      : ElementwiseOp(&kLeakyRelu), slope_(Tensor::scalar(attrs.get<float>("alpha", 0.2F))) {}

  void run(Call& call) const override {
    const Tensor slope = cast(call.context(), slope_, call[0].dtype());
    run_on(call, std::array{&call[0], &slope});
  }

 private:
  Tensor slope_;
};

class BiasAdd final : public ElementwiseOp {
 public:
  explicit BiasAdd(AttrReader& attrs)
      : ElementwiseOp(&kAddition), channels_first_(reads_channels_first(attrs)) {}

  Types infer(const OperandTypes& in) const override {
    working_dtype(in[0].dtype);
    Type out = in[0].layout();
    if (out.rank() >= 2) {
      Dim& channels = (*out.shape)[channels_first_ ? 1 : out.rank() - 1];
      channels = merge(channels, in[1].dim(0));
    }
    return {out};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(0), Out());
    map.keep(In(1), 0, Out(), channels_first_ ? 1 : -1);
  }

  void run(Call& call) const override {
    const Tensor& x = call[0];
    expect_min_rank(x, 2, "the input");
    const std::int64_t channels = x.dim(channels_first_ ? 1 : x.rank() - 1);
    expect_shape(call[1], {channels}, "the bias");
    const Tensor bias = call[1].reshaped(channel_shape(channels, x.rank(), channels_first_));
    run_on(call, std::array{&x, &bias});
  }

 private:
  bool channels_first_;
};

const OpFamily kActivationsFamily{
    "neural networks",
    {
        define<BiasAdd>("BiasAdd"_op, {.operands = {"value", {"bias", Needs::kVector}},
                                       .aliases = {"BiasAddV1"}}),
        define_elementwise<kElu>("Elu"_op, {.operands = {"features"}}),
        define<LeakyRelu>("LeakyRelu"_op, {.operands = {"features"}, .elementwise = true}),
        define_elementwise<kRelu>("Relu"_op, {.operands = {"features"}}),
        define_elementwise<kRelu6>("Relu6"_op, {.operands = {"features"}}),
        define_elementwise<kSelu>("Selu"_op, {.operands = {"features"}}),
        define_elementwise<kSoftplus>("Softplus"_op, {.operands = {"features"}}),
        define_elementwise<kSoftsign>("Softsign"_op, {.operands = {"features"}}),
    }};

}  // namespace
}  // namespace fuseline::ops

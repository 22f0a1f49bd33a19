#include <cmath>

#include "kernels/normalize.h"
#include "ops/array/strided_copy.h"
#include "ops/axis_map.h"
#include "ops/math/arithmetic.h"
#include "ops/math/broadcast.h"
#include "ops/math/cast.h"
#include "ops/operand_checks.h"

// Softmax over the last axis, and the losses that are built on it.
namespace fuseline::ops {
namespace {

void softmax_row(const double* x, std::int64_t columns, bool logarithm, double* out) {
  double top = x[0];
  for (std::int64_t c = 1; c < columns; ++c) top = larger(top, x[c]);
  double sum = 0;
  for (std::int64_t c = 0; c < columns; ++c) sum += std::exp(x[c] - top);
  const double log_sum = std::log(sum);
  for (std::int64_t c = 0; c < columns; ++c) {
    out[c] = logarithm ? x[c] - top - log_sum : std::exp(x[c] - top) / sum;
  }
}

void expect_floats(DType dtype) {
  if (!is_floating(dtype)) refuse_unsupported(dtype);
}

// In float32 or float64.
Tensor softmax(const Context& context, const Tensor& logits, bool logarithm) {
  expect_floats(logits.dtype());
  expect_min_rank(logits, 1, "the logits");
  const Tensor x = cast(context, logits, widened(logits.dtype()));
  Tensor out = context.allocate(x.dtype(), x.shape());
  if (x.size() == 0) return out;
  const std::int64_t columns = x.shape().back();
  context.threads().parallel_for(
      x.size() / columns, 10 + static_cast<double>(columns),
      [&](std::int64_t begin, std::int64_t end) {
        if (x.dtype() == DType::kFloat32) {
          return kernels::softmax(&x.data<float>()[begin * columns], end - begin, columns,
                                  logarithm, &out.mutable_data<float>()[begin * columns]);
        }
        for (std::int64_t at = begin * columns; at < end * columns; at += columns) {
          softmax_row(&x.data<double>()[at], columns, logarithm, &out.mutable_data<double>()[at]);
        }
      });
  return out;
}

class Softmax final : public Op {
 public:
  explicit Softmax(bool logarithm) : logarithm_(logarithm) {}

  Types infer(const OperandTypes& in) const override {
    expect_floats(in[0].dtype);
    return {in[0].layout()};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.keep_leading(In(0), Out(), in[0].rank() - 1);
    map.allow_leading_axes();
  }

  void run(Call& call) const override {
    call.output() =
        cast(call.context(), softmax(call.context(), call[0], logarithm_), call[0].dtype());
  }

 private:
  bool logarithm_;
};

// Gives each row's loss, and the loss's gradient by the logits.
class CrossEntropy final : public Op {
 public:
  explicit CrossEntropy(bool sparse) : sparse_(sparse) {}

  Types infer(const OperandTypes& in) const override {
    expect_floats(in[0].dtype);
    const Type both(in[0].dtype, sparse_ ? in[0].shape : broadcast(in[0].shape, in[1].shape));
    return {Type::vector(both.dtype, both.dim(0)),
            Type(both.dtype, Dims{both.dim(0), both.dim(1)})};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    if (!sparse_ && (in[0].rank() != 2 || in[1].rank() != 2)) return;
    const AxisMap::Label rows = map.new_label();
    for (const int i : {0, 1}) {
      map.mark(In(i), {.label = rows, .broadcasts = !sparse_});
      map.mark(Out(i), {rows});
    }
  }

  void run(Call& call) const override {
    const Context& context = call.context();
    const DType dtype = call[0].dtype();
    expect_floats(dtype);
    Tensor logits = cast(context, call[0], DType::kFloat64);
    Tensor labels;
    if (sparse_) {
      expect_rank(logits, 2, "the logits");
      labels = one_hot(context, call[1], logits.shape());
    } else {
      expect_dtype(call[1], dtype, "the labels");
      const Shape shape = Broadcast(std::array{&call[0], &call[1]}).shape();
      labels = broadcast_to(context, cast(context, call[1], DType::kFloat64), shape);
      logits = broadcast_to(context, logits, shape);
      expect_rank(logits, 2, "the logits");
    }

    Tensor gradient = softmax(context, logits, true);
    Tensor losses = context.zeros(DType::kFloat64, {logits.dim(0)});
    for (std::int64_t i = 0; i < gradient.size(); ++i) {
      double& value = gradient.mutable_data<double>()[i];
      const double label = labels.data<double>()[i];
      // A class that is not the label adds nothing, even with a logit of minus infinity.
      if (!sparse_ || label != 0) losses.mutable_data<double>()[i / logits.dim(1)] -= label * value;
      value = std::exp(value) - label;
    }
    call.output(0) = cast(context, losses, dtype);
    call.output(1) = cast(context, gradient, dtype);
  }

 private:
  static Tensor one_hot(const Context& context, const Tensor& labels, const Shape& shape) {
    expect_shape(labels, {shape[0]}, "the labels");
    FL_CHECK(shape[1] > 0, "expected at least one class, found logits of shape {}", shape);
    Tensor out = context.zeros(DType::kFloat64, shape);
    visit(IndexTypes{}, labels.dtype(), [&]<typename T>() {
      for (std::int64_t row = 0; row < shape[0]; ++row) {
        const T label = labels.data<T>()[row];
        FL_CHECK(label >= 0 && label < shape[1], "label {} is outside [0, {})", label, shape[1]);
        out.mutable_data<double>()[row * shape[1] + label] = 1;
      }
    });
    return out;
  }

  bool sparse_;
};

const OpFamily kSoftmaxFamily{
    "neural networks",
    {
        define<Softmax, true>("LogSoftmax"_op, {.operands = {"logits"}}),
        define<Softmax, false>("Softmax"_op, {.operands = {"logits"}}),
        define<CrossEntropy, false>("SoftmaxCrossEntropyWithLogits"_op,
                                    {.operands = {"features", "labels"}}),
        define<CrossEntropy, true>("SparseSoftmaxCrossEntropyWithLogits"_op,
                                   {.operands = {"features", "labels"}}),
    }};

}  // namespace
}  // namespace fuseline::ops

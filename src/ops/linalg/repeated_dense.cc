// RepeatedDense(repeated..., varying..., repeated_w, varying_w, [bias], [mask]), an op of ours in
// float32:
//
//   y = activation(concat(repeated) repeated_w + concat(varying) varying_w + bias)
//
// It is a Dense over parts that are joined on their last axis. The first `repeated` of them are
// known not to change along the axis before it, as a query that was tiled over a history, so their
// share is computed from one row. Its other attributes are Dense's; it takes no addend, scale or
// residual.

#include <algorithm>

#include "core/visit.h"
#include "ops/axis_map.h"
#include "ops/linalg/gathered_product.h"
#include "ops/linalg/product_operand.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// Operands [first, last), side by side.
struct Parts {
  const Call& call;
  int first;
  int last;

  std::int64_t width() const {
    std::int64_t total = 0;
    for (int i = first; i < last; ++i) total += call[i].shape().back();
    return total;
  }

  void join(std::int64_t row, float* to) const {
    for (int i = first; i < last; ++i) {
      const std::int64_t width = call[i].shape().back();
      to = std::copy_n(call[i].data<float>().data() + row * width, width, to);
    }
  }
};

class RepeatedDense final : public Op {
 public:
  explicit RepeatedDense(AttrReader& attrs)
      : options_(DenseOptions::read(attrs)),
        repeated_(static_cast<int>(attrs.get<std::int64_t>("repeated"))) {}

  Types infer(const OperandTypes& in) const override {
    if (in[0].dtype != DType::kFloat32) refuse_unsupported(in[0].dtype);
    if (in[0].rank() < 2) return {Type(DType::kFloat32)};
    const Positions at = positions(in.size());
    Dims shape = *in[0].shape;
    for (int i = 1; i < at.parts; ++i) {
      if (in[i].rank() != in[0].rank()) continue;
      for (int axis = 0; axis + 1 < in[0].rank(); ++axis) {
        shape[axis] = merge(shape[axis], in[i].dim(axis));
      }
    }
    shape.back() = in[at.repeated_w].dim(1);
    return {Type(DType::kFloat32, shape)};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    for (int i = 0; i < positions(in.size()).parts; ++i)
      map.keep_leading(In(i), Out(), in[0].rank() - 2);
    if (options_.has_mask) map.use(options_.mask_position(in.size()), AxisMap::Use::kNothing);
  }

  void lower(const OperandTypes& in, WeightPacker& packer) override {
    const Positions at = positions(in.size());
    repeated_w_.lower_matrix(in, at.repeated_w, packer);
    varying_w_.lower_matrix(in, at.varying_w, packer);
  }

  void run(Call& call) const override {
    const Positions at = positions(call.size());
    Shape shape = leading_shape(call, at.parts);
    const Parts repeated{call, 0, repeated_};
    const Parts varying{call, repeated_, at.parts};
    expect_rank(call[at.repeated_w], 2, "the weights");
    const std::int64_t columns = call[at.repeated_w].dim(1);
    const std::int64_t repeated_width = repeated.width();
    expect_shape(call[at.repeated_w], {repeated_width, columns}, "the repeated inputs' weights");
    expect_shape(call[at.varying_w], {varying.width(), columns}, "the other inputs' weights");
    if (options_.has_bias) expect_shape(call[at.bias], {columns}, "the bias");
    const std::int64_t repeats = shape.back();
    shape.push_back(columns);
    Tensor& y = call.allocate(0, DType::kFloat32, std::move(shape));
    if (y.size() == 0) return;

    const Context& context = call.context();
    const std::int64_t rows = y.size() / columns;
    const std::int64_t groups = rows / repeats;
    Tensor firsts = context.allocate(DType::kFloat32, {groups, repeated_width});
    Tensor shares = context.allocate(DType::kFloat32, {groups, columns});
    const kernels::MutableRows share_rows{shares.mutable_data<float>().data(), columns};
    const kernels::MutableRows first_rows{firsts.mutable_data<float>().data(), repeated_width};
    for (std::int64_t i = 0; i < groups; ++i) repeated.join(i * repeats, first_rows[i]);
    kernels::PackedWeights scratch;
    kernels::multiply(
        context,
        {.rows = groups,
         .a = first_rows,
         .epilogue = {.bias = {options_.has_bias ? call[at.bias].data<float>().data() : nullptr,
                               0}},
         .c = share_rows},
        repeated_w_.matrix(call[at.repeated_w], scratch));

    const kernels::PackedWeights& w = varying_w_.matrix(call[at.varying_w], scratch);
    const auto gather = [&](std::span<const std::int64_t> chosen, kernels::MutableRows inputs,
                            kernels::MutableRows sums) {
      for (std::int64_t i = 0; i < std::ssize(chosen); ++i) {
        varying.join(chosen[i], inputs[i]);
        std::copy_n(share_rows[chosen[i] / repeats], columns, sums[i]);
      }
    };
    multiply_gathered(call, options_, std::cref(gather), w,
                      {.activation = options_.activation, .alpha = options_.alpha}, y);
  }

 private:
  struct Positions {
    int parts;  // How many.
    int repeated_w;
    int varying_w;
    int bias;
  };

  Positions positions(int operands) const {
    const int parts = operands - 2 - int{options_.has_bias} - int{options_.has_mask};
    FL_CHECK(repeated_ > 0 && repeated_ < parts,
             "expected some of the {} inputs to be repeated, found {}", parts, repeated_);
    OperandCounter at(parts);
    return {parts, at.next(), at.next(), at.next(options_.has_bias)};
  }

  // The sizes but the last, which all parts must share.
  static Shape leading_shape(const Call& call, int parts) {
    const Tensor& front = call[0];
    expect_min_rank(front, 2, "the input");
    const Shape leading = front.shape().slice(0, front.rank() - 1);
    for (int i = 0; i < parts; ++i) {
      const Tensor& part = call[i];
      expect_dtype(part, DType::kFloat32, "the input");
      FL_CHECK(part.rank() == front.rank() &&
                   std::equal(leading.begin(), leading.end(), part.shape().begin()),
               "joined inputs may differ only on their last axis, but two have shapes {} and {}",
               front.shape(), part.shape());
    }
    return leading;
  }

  DenseOptions options_;
  int repeated_;
  ProductOperand repeated_w_;
  ProductOperand varying_w_;
};

const OpFamily kRepeatedDenseFamily{
    "linear algebra",
    {define<RepeatedDense>("RepeatedDense"_op, {.operands = {variadic("parts"), "repeated_w",
                                                             "varying_w", variadic("terms")},
                                                .internal = true})}};

}  // namespace
}  // namespace fuseline::ops

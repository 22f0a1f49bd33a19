// Keras spells a quantised product as
//
//   scales = 127 / (max(|x|) + epsilon)
//   codes = int8(clip(round(x * scales)))
//   y = float(codes w) / (scales * w_scales)
//
// An EinsumDense has reshapes between these steps, and may multiply the codes as float32.
#include <algorithm>
#include <numeric>

#include "core/tensor_values.h"
#include "graph/pattern.h"
#include "ops/invoke.h"
#include "ops/linalg/einsum_equation.h"
#include "ops/math/cast.h"
#include "ops/operand_checks.h"
#include "passes/dense/affine.h"
#include "passes/dense/dense_layer.h"
#include "passes/dense/dense_passes.h"
#include "passes/dense/einsum_rules.h"
#include "passes/match/axes.h"
#include "passes/match/matmul.h"
#include "passes/simplify/parts.h"
#include "passes/simplify/reshapes.h"

namespace fuseline::passes {
namespace {

struct QuantizedInput {
  ir::Operand x;
  ir::Operand scales;
  kernels::AbsMax rule;
  int row_axes = 0;
  Shape depth{};  // The other axes, over which a row shares its scale.
};

bool is_scalar_constant(const ir::Value& value) {
  return value.constant() != nullptr && value.type().rank() == 0;
}

ir::Pattern abs_max_pattern() {
  using namespace ir::patterns;
  const auto number = [](std::string_view name) {
    return any(name).where(is_scalar_constant, "a scalar constant");
  };
  const ir::Pattern x = any("x");
  const ir::Pattern top =
      op("Max"_op, {op("Abs"_op, {x}), constant("axes")}).with("keep_dims", true);
  const ir::Pattern scales = (number("limit") / (top + number("epsilon"))).as("scales");
  const ir::Pattern rounded = op("Round"_op, {x * scales});
  const ir::Pattern low = number("low");
  const ir::Pattern high = number("high");
  return op("Cast"_op,
            {either({maximum(minimum(rounded, high), low), minimum(maximum(rounded, low), high),
                     op("ClipByValue"_op, {rounded, low, high})})});
}

std::optional<QuantizedInput> as_quantized_input(ir::Operand codes) {
  static const ir::Pattern pattern = abs_max_pattern();
  const ir::Match found = ir::match(codes, pattern);
  if (!found || codes->type().dtype != DType::kInt8) return std::nullopt;
  const ir::Type& x = found["x"]->type();
  const int axes = trailing_axis_count(found["axes"], x.rank());
  if (axes == 0 || axes >= x.rank() || ops::widened(x.dtype) != DType::kFloat32) {
    return std::nullopt;
  }
  const auto number = [&](std::string_view name) {
    return static_cast<float>(to_doubles(*found[name]->constant())[0]);
  };
  QuantizedInput input{.x = found["x"],
                       .scales = found["scales"],
                       .rule = {number("limit"), number("epsilon"), number("low"), number("high")},
                       .row_axes = x.rank() - axes};
  for (int axis = input.row_axes; axis < x.rank(); ++axis) {
    if (!x.dim(axis).is_known()) return std::nullopt;
    input.depth.push_back(x.dim(axis).value());
  }
  return ops::is_valid(input.rule) ? std::optional(input) : std::nullopt;
}

// Before the reshapes, and the casts that lose nothing of a sum of codes but float32's rounding.
ir::Operand before_regrouping(ir::Operand value) {
  while (const ir::Node* node = value->node()) {
    const DType dtype = value->type().dtype;
    const bool converts =
        node->is("Cast"_op) && (dtype == DType::kInt32 || dtype == DType::kFloat32);
    if (!converts && !simplify::keeps_every_element(*node)) break;
    value = node->input();
  }
  return value;
}

// The kernel of an Einsum as [depth..., columns...], if it multiplies each row by that.
Tensor einsum_kernel(const ir::Node& einsum, const Tensor& w, const QuantizedInput& input) {
  const ir::Type& left = einsum.operand(0)->type();
  const auto axes = ops::EinsumEquation(einsum.attrs().get<std::string>("equation"))
                        .label_axes({left.rank(), w.rank()});
  if (!axes || !provably_same_shape(left, input.x->type())) return {};
  const ops::Labels& of_x = axes->operands[0];
  const ops::Labels& of_w = axes->operands[1];
  if (std::ssize(axes->result) < input.row_axes ||
      !std::equal(of_x.begin(), of_x.begin() + input.row_axes, axes->result.begin())) {
    return {};
  }
  ops::Labels labels = of_x;
  labels.insert(labels.end(), axes->result.begin() + input.row_axes, axes->result.end());
  ops::Ints order;
  for (int i = 0; i < std::ssize(labels); ++i) {
    if (std::ranges::count(labels, labels[i]) > 1) return {};
    if (i >= input.row_axes) order.push_back(std::ranges::find(of_w, labels[i]) - of_w.begin());
  }
  ops::Ints in_order(w.rank());
  std::iota(in_order.begin(), in_order.end(), 0);
  if (!std::ranges::is_permutation(order, in_order)) return {};
  Context context;
  const Tensor perm = from_ints(DType::kInt32, {w.rank()}, order);
  Tensor kernel = order == in_order ? w : ops::invoke("Transpose"_op, context, {w, perm})[0];
  return kernel.shape().slice(0, input.depth.rank()) == input.depth ? kernel : Tensor();
}

Tensor matrix_kernel(const ir::Node& product, const Tensor& w, const QuantizedInput& input) {
  const ir::Type& left = product.operand(0)->type();
  const bool is_plain = product.is("MatMul"_op);
  const std::int64_t depth = input.depth.element_count();
  if (w.rank() != 2 || left.rank() < 2 || (is_plain && left.rank() != 2) ||
      !left.dim(-1).is(depth) || transposes_a(product)) {
    return {};
  }
  Tensor kernel = transposes_b(product) ? transposed(w) : w;
  return kernel.dim(0) == depth ? kernel : Tensor();
}

// As int8 [depth, columns]. Undefined unless the product sums whole rows of codes, and int8
// weights.
Tensor int8_kernel(const ir::Node& product, const QuantizedInput& input) {
  const DType sums = product.output()->type().dtype;
  // The cast of a large kernel is not folded.
  const ir::Node* cast = product.operand(1)->made_by("Cast"_op);
  const Tensor* w = (cast != nullptr ? cast->input() : product.operand(1))->constant();
  if (w == nullptr || w->size() == 0 || (sums != DType::kInt32 && sums != DType::kFloat32))
    return {};
  const Tensor kernel = product.is("Einsum"_op) ? einsum_kernel(product, *w, input)
                                                : matrix_kernel(product, *w, input);
  if (!kernel.defined()) return {};
  const Context context;
  const Tensor codes = ops::cast(context, kernel, DType::kInt8);
  if (!identical(ops::cast(context, codes, kernel.dtype()), kernel)) return {};
  const std::int64_t depth = input.depth.element_count();
  return codes.reshaped({depth, codes.size() / depth});
}

bool has_rows_of(const ir::Type& type, const QuantizedInput& input) {
  for (int axis = 0; axis < input.row_axes; ++axis) {
    if (!provably_equal(type.dim(axis), input.x->type().dim(axis))) return false;
  }
  return true;
}

// Whether it is the input's scales, with as many more axes of size 1 as this rank needs.
bool is_row_scales(ir::Operand value, const QuantizedInput& input, int rank) {
  if (value->type().rank() != rank || !has_rows_of(value->type(), input)) return false;
  for (int axis = input.row_axes; axis < rank; ++axis) {
    if (!value->type().dim(axis).is(1)) return false;
  }
  while (value != input.scales) {
    const ir::Node* node = value->node();
    if (node == nullptr) return false;
    if (node->is("Transpose"_op)) {
      const std::optional<ops::Ints> order = simplify::axis_order(*node);
      if (!order || std::ssize(*order) < input.row_axes ||
          !has_rows_of(node->input()->type(), input)) {
        return false;
      }
      for (int axis = 0; axis < input.row_axes; ++axis) {
        if ((*order)[axis] != axis) return false;
      }
    } else if (!simplify::keeps_every_element(*node)) {
      return false;
    }
    value = node->input();
  }
  return true;
}

bool fuse_quantized_product(ir::Node& root, Rewriter& rewriter) {
  using namespace ir::patterns;
  static const ir::Pattern quotient = any("sums") / (any("scales") * constant("w_scales"));
  const ir::Match found = ir::match(root.output(), quotient);
  const ir::Type& y = root.output()->type();
  if (!found || ops::widened(y.dtype) != DType::kFloat32) return false;
  const ir::Node* rounding = found["sums"]->made_by("Cast"_op);
  ir::Node* product =
      before_regrouping(rounding != nullptr ? rounding->input() : found["sums"])->node();
  if (product == nullptr || product->operand_count() != 2 ||
      !product->is_any({"MatMul"_op, "BatchMatMulV2"_op, "Einsum"_op})) {
    return false;
  }
  const ir::Operand codes = before_regrouping(product->operand(0));
  if (codes->type().dtype != DType::kInt8) return false;
  const auto decline = [&](std::string_view reason) {
    return Rewriter::decline(*product, {std::string(kQuantizedDensePass),
                                        std::string(product->name()), std::string(reason)});
  };

  const std::optional<QuantizedInput> input = as_quantized_input(codes);
  if (!input) return decline("the input is not scaled by the largest magnitude on its last axes");
  const Tensor w = int8_kernel(*product, *input);
  if (!w.defined()) return decline("the rows are not multiplied by one constant int8 matrix");
  const std::optional<Shape> columns =
      y.rank() > input->row_axes
          ? channels_of(y.with_dtype(DType::kFloat32), y.rank() - input->row_axes)
          : std::nullopt;
  const std::vector<double> w_scales =
      columns ? spread_over(ops::cast(Context(), *found["w_scales"]->constant(), DType::kFloat32),
                            *columns, y.rank())
              : std::vector<double>();
  if (std::ssize(w_scales) != w.dim(1) || !has_rows_of(y, *input) ||
      !provably_same_shape(y, found["sums"]->type()) ||
      !is_row_scales(found["scales"], *input, y.rank())) {
    return decline("the sums are not divided by their row's scale and their column's");
  }

  rewriter.set_name(product->name());
  const auto as = [&](ir::Operand value, DType dtype) -> ir::Operand {
    if (value->type().dtype == dtype) return value;
    return rewriter.op("Cast"_op, {value}, {{"DstT", dtype}});
  };
  ir::Operand x = as(input->x, DType::kFloat32);
  if (input->depth.rank() > 1) x = regrouped(rewriter, x, input->row_axes, {w.dim(0)});
  ir::Operand result = rewriter.op(
      "QuantizedDense"_op, {x, rewriter.constant(w), rewriter.constant(float_vector(w_scales))},
      ops::with_abs_max({}, input->rule));
  if (columns->rank() > 1) result = regrouped(rewriter, result, input->row_axes, *columns);
  Rewriter::replace(root.output(), as(result, y.dtype));
  return true;
}

}  // namespace

bool fuse_quantized_layers(ir::Graph& graph) {
  static constexpr Rule kRules[] = {{"RealDiv"_op, fuse_quantized_product}};
  return apply_rules(graph, kRules);
}

}  // namespace fuseline::passes

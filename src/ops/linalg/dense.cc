#include "ops/linalg/dense.h"

#include <algorithm>
#include <functional>

#include "core/visit.h"
#include "kernels/shared_columns.h"
#include "ops/axis_map.h"
#include "ops/linalg/masked_product.h"
#include "ops/linalg/product_operand.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/weights/weight_packer.h"

namespace fuseline::ops {
namespace {

bool broadcasts_to(const Shape& from, const Shape& to) {
  const int extra = to.rank() - from.rank();
  if (extra < 0) return false;
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (from[axis] != 1 && from[axis] != to[axis + extra]) return false;
  }
  return true;
}

// Where the row of `addend` starts that is broadcast to this row of `shape`.
std::int64_t start_of_row(const Shape& addend, const Shape& shape, std::int64_t row) {
  const int extra = shape.rank() - addend.rank();
  std::int64_t start = 0;
  std::int64_t stride = addend.rank() == 0 ? 1 : addend.back();
  for (int axis = addend.rank() - 2; axis >= 0; --axis) {
    if (addend[axis] != 1) start += row % addend[axis] * stride;
    stride *= addend[axis];
    row /= shape[axis + extra];
  }
  return start;
}

// y = addend + bias, where the bias may be null.
void write_terms(const Tensor& addend, const float* bias, Tensor& y) {
  const std::int64_t columns = y.shape().back();
  const bool has_columns = addend.rank() > 0 && addend.shape().back() == columns;
  const bool is_whole = addend.size() == y.size();
  float* to = y.mutable_data<float>().data();
  for (std::int64_t row = 0; row < y.size() / columns; ++row, to += columns) {
    const float* from = addend.data<float>().data() +
                        (is_whole ? row * columns : start_of_row(addend.shape(), y.shape(), row));
    if (has_columns) {
      std::copy_n(from, columns, to);
    } else {
      std::fill_n(to, columns, *from);
    }
    if (bias != nullptr) std::transform(to, to + columns, bias, to, std::plus());
  }
}

// An 8-bit product shares only whole parts among its rows, so wide ones are halved. Each part costs
// about as much as 16 more terms.
void append_halves(std::int64_t width, Ints& parts) {
  constexpr std::int64_t kLeastToHalve = 256;
  constexpr std::int64_t kCommonEmbeddingWidth = 16;
  if (width < kLeastToHalve) return parts.push_back(width);
  const std::int64_t half = kernels::round_up(width / 2, kCommonEmbeddingWidth);
  append_halves(half, parts);
  append_halves(width - half, parts);
}

class Dense final : public Op {
 public:
  explicit Dense(AttrReader& attrs)
      : options_(DenseOptions::read(attrs)),
        at_(options_.positions()),
        parts_(attrs.get<Ints>("parts", {})) {}

  Types infer(const OperandTypes& in) const override { return {type_of_product(in[0], in[1])}; }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.keep_leading(In(0), Out(), in[0].rank() - 1);
    if (options_.has_addend) map.broadcast(In(at_.addend), Out(), /*skipped=*/1);
    if (options_.has_residual) {
      map.keep_leading(In(at_.residual), Out(), in[0].rank() - 1);
    }
    if (options_.has_mask) map.use(options_.mask_position(in.size()), AxisMap::Use::kNothing);
  }

  void lower(const OperandTypes& in, WeightPacker& packer) override {
    if (packer.precision() == Precision::kExact) return w_.lower_matrix_compactly(in, 1, packer);
    const Tensor& w = in[1].constant;
    if (packer.precision() != Precision::kInt8 || !w.defined() || w.rank() != 2) {
      return w_.narrow_or_lower_matrix(in, 1, packer);
    }
    w_.narrow_or_lower_matrix(in, 1, packer, parts_to_round(w.dim(0)));
    // In float32, sharing changes the last bits, and through them how later layers round.
    if (!w_.is_narrow()) options_.shares_columns = false;
  }

  void run(Call& call) const override {
    const Tensor& x = call[0];
    const Tensor& w = call[1];
    expect_min_rank(x, 2, "the input");
    expect_rank(w, 2, "the weights");
    const std::int64_t depth = w.dim(0);
    const std::int64_t columns = w.dim(1);
    FL_CHECK(x.shape().back() == depth,
             "the weights {} need an input of width {}, but its shape is {}", w.shape(), depth,
             x.shape());
    Shape shape = x.shape();
    shape[shape.rank() - 1] = columns;
    Tensor& y = call.allocate(0, DType::kFloat32, std::move(shape));
    Tensor summed_terms;
    const kernels::Epilogue epilogue = epilogue_of(call, y, summed_terms);
    if (y.size() == 0) return;

    if (w_.is_packed()) return multiply(call, w_.weights(), epilogue, y);
    kernels::PackedWeights scratch;
    multiply(call, w_.weights(w, scratch), epilogue, y);
  }

 private:
  Ints parts_to_round(std::int64_t depth) const {
    if (!options_.shares_columns || options_.has_mask) return parts_;
    Ints parts;
    for (const std::int64_t width : parts_.empty() ? Ints{depth} : parts_) {
      append_halves(std::min(width, depth), parts);
    }
    return parts;
  }

  void multiply(const Call& call, ProductWeights packed, const kernels::Epilogue& epilogue,
                Tensor& y) const {
    const kernels::Product product{.rows = y.size() / packed.columns(),
                                   .a = {call[0].data<float>().data(), packed.depth()},
                                   .epilogue = epilogue,
                                   .c = {y.mutable_data<float>().data(), packed.columns()}};
    if (!options_.has_mask) {
      if (!options_.shares_columns) return packed.multiply(call.context(), product);
      if (packed.narrow != nullptr) {
        return packed.narrow->multiply(call.context(), product, /*shares_columns=*/true);
      }
      return kernels::multiply_sharing_columns(call.context(), product, *packed.packed);
    }
    multiply_live_rows(call.context(), RowMask(call, true, options_.skipped_flag, product.rows),
                       product, packed);
  }

  kernels::Epilogue epilogue_of(const Call& call, const Tensor& y, Tensor& summed_terms) const {
    const std::int64_t columns = y.shape().back();
    kernels::Epilogue epilogue{.bias = terms_to_add(call, y, summed_terms),
                               .activation = options_.activation,
                               .alpha = options_.alpha};
    if (options_.has_scale) {
      const Tensor& scale = call[at_.scale];
      expect_shape(scale, {columns}, "the scale");
      epilogue.scale = scale.data<float>().data();
    }
    if (options_.has_residual) {
      const Tensor& residual = call[at_.residual];
      expect_shape(residual, y.shape(), "the residual");
      epilogue.residual = {residual.data<float>().data(), columns};
    }
    return epilogue;
  }

  // The bias and the addend as one operand of the product. They go into `summed` if need be.
  kernels::ConstRows terms_to_add(const Call& call, const Tensor& y, Tensor& summed) const {
    const std::int64_t columns = y.shape().back();
    const float* bias = nullptr;
    if (options_.has_bias) {
      expect_shape(call[at_.bias], {columns}, "the bias");
      bias = call[at_.bias].data<float>().data();
    }
    if (!options_.has_addend) return {bias, 0};
    const Tensor& addend = call[at_.addend];
    FL_CHECK(broadcasts_to(addend.shape(), y.shape()),
             "a term of shape {} cannot be added to a product of shape {}", addend.shape(),
             y.shape());
    if (bias == nullptr && addend.size() == y.size()) return {addend.data<float>().data(), columns};
    summed = options_.has_scale ? call.context().allocate(DType::kFloat32, y.shape()) : y;
    if (y.size() > 0) write_terms(addend, bias, summed);
    return {summed.data<float>().data(), columns};
  }

  DenseOptions options_;
  DensePositions at_;
  Ints parts_;
  ProductOperand w_;
};

const OpFamily kDenseFamily{
    "linear algebra",
    {define<Dense>("Dense"_op,
                   {.operands = {"x", "w", variadic("terms")}, .internal = true, .fused = true})}};

}  // namespace
}  // namespace fuseline::ops

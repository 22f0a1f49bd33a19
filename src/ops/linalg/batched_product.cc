#include "ops/linalg/batched_product.h"

#include <algorithm>
#include <concepts>
#include <cstring>
#include <numeric>

#include "kernels/embedding_bag.h"
#include "ops/math/broadcast.h"
#include "ops/math/cast.h"

namespace fuseline::ops {
namespace {

// Which of an operand's matrices is broadcast to each position in a product's batch.
class Pairing {
 public:
  Pairing(const MatrixStack& operand, const Shape& batch)
      : own_(operand.batch), batch_(batch), is_whole_(operand.count() == batch.element_count()) {}

  std::int64_t operator()(std::int64_t pair) const {
    if (is_whole_) return pair;
    std::int64_t index = 0;
    std::int64_t stride = 1;
    for (int back = 0; back < own_.rank(); ++back) {
      const std::int64_t size = size_from_end(batch_, back);
      if (size_from_end(own_, back) != 1) {
        index += pair % size * stride;
        stride *= size;
      }
      pair /= size;
    }
    return index;
  }

 private:
  const Shape& own_;
  const Shape& batch_;
  bool is_whole_;
};

// The matrices one after another, each by rows.
Tensor by_rows(const Context& context, const Matrices& matrices) {
  const StridedView view = matrices.stack.view();
  return read_view(context, matrices.tensor, view, view.sizes);
}

// The columns of each place are adjacent. b's elements are needed unless it is `packed`.
void multiply_floats(const Context& context, const Matrices& a, const Matrices& b,
                     ProductWeights packed, const MatrixStack& places, Tensor& c) {
  const std::int64_t count = places.count();
  if (count > 1 && b.stack.count() == 1) {
    if (const std::optional<MatrixStack> all = places.joined()) {
      const std::optional<MatrixStack> rows = a.stack.joined();
      const Tensor left = rows ? a.tensor : by_rows(context, a);
      const MatrixStack stack = rows ? *rows : MatrixStack::on_last_axes({all->rows, b.stack.rows});
      return multiply_floats(context, {left, stack}, b, packed, *all, c);
    }
  }
  const Pairing a_index(a.stack, places.batch);
  const Pairing b_index(b.stack, places.batch);
  float* const results = c.mutable_data<float>().data();
  const auto multiply_pairs = [&](std::int64_t first, std::int64_t last) {
    kernels::PackedWeights scratch;
    const ProductWeights right = packed ? packed : ProductWeights{&scratch};
    for (std::int64_t pair = first, before = -1; pair < last; ++pair) {
      const std::int64_t index = b_index(pair);
      if (!packed && index != before) scratch.assign(b.stack.matrix(b.tensor, index));
      before = index;
      const kernels::MatrixView left = a.stack.matrix(a.tensor, a_index(pair));
      right.multiply(context, {.rows = left.rows,
                               .a = {left.data, left.row_stride},
                               .a_column_stride = left.column_stride,
                               .b_index = packed ? index : 0,
                               .c = {results + places.start(pair), places.row_stride}});
    }
  };
  if (count == 1) return multiply_pairs(0, 1);
  const double each = kernels::product_nanoseconds(places.rows, b.stack.rows, places.columns);
  context.threads().parallel_for(count, each, multiply_pairs);
}

// c = a b for one row of a. That is a bag of all of b's rows with weights, which has a kernel.
void multiply_row(const double* a, const double* b, std::span<const std::int64_t> b_rows,
                  std::int64_t columns, double* c) {
  const std::int64_t depth = std::ssize(b_rows);
  const kernels::BagColumn bag{.table = reinterpret_cast<std::uintptr_t>(b),
                               .row_bytes = columns * std::int64_t{sizeof(double)},
                               .table_rows = depth,
                               .width = columns,
                               .ids = b_rows.data(),
                               .limits = &depth,
                               .weights = a,
                               .out = c,
                               .table_dtype = DType::kFloat64};
  kernels::pool_bags({&bag, 1}, 0, 1);
}

template <std::integral T>
void multiply_row(const T* a, const T* b, std::span<const std::int64_t> b_rows,
                  std::int64_t columns, T* c) {
  std::fill_n(c, columns, 0);
  for (const std::int64_t k : b_rows) {
    for (std::int64_t n = 0; n < columns; ++n) c[n] += a[k] * b[k * columns + n];
  }
}

// For float64 and the integers, which models rarely multiply. The results lie by rows.
template <typename T>
void multiply_row_by_row(const Context& context, const Matrices& a, const Matrices& b,
                         const Shape& batch, Tensor& result) {
  const std::int64_t rows = a.stack.rows;
  const std::int64_t depth = a.stack.columns;
  const std::int64_t columns = b.stack.columns;
  const Tensor left = by_rows(context, a);
  const Tensor right = by_rows(context, b);
  const Pairing a_index(a.stack, batch);
  const Pairing b_index(b.stack, batch);
  Tensor counting = context.allocate(DType::kInt64, {depth});
  const std::span b_rows = counting.mutable_data<std::int64_t>();
  std::iota(b_rows.begin(), b_rows.end(), std::int64_t{0});
  T* const c = result.mutable_data<T>().data();
  const auto multiply_rows = [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t row = first; row < last; ++row) {
      context.check_deadline();
      multiply_row(&left.data<T>()[(a_index(row / rows) * rows + row % rows) * depth],
                   &right.data<T>()[b_index(row / rows) * depth * columns], b_rows, columns,
                   c + row * columns);
    }
  };
  context.threads().parallel_for(result.size() / columns, 0.2 * depth * columns, multiply_rows);
}

// Whether (b' a')' transposes less: the places lie by columns, or each product is of a vector and a
// matrix that is stored transposed. Only stacks count, since the rows of a lone matrix are a batch,
// whose size must not change the order of a sum.
bool is_better_reversed(const MatrixStack& a, const MatrixStack& b, const MatrixStack& places) {
  if (b.batch.rank() == 0 || (places.row_stride != 1 && places.rows > 1)) return false;
  const bool is_row = a.rows == 1;
  const bool is_column = b.columns == 1;
  if (is_row == is_column) return !is_row;
  return is_row ? b.column_stride != 1 : a.column_stride != 1;
}

DType arithmetic_dtype(DType dtype) {
  // Sums wrap, so digits beyond the result's would be dropped anyway.
  if (is_integer(dtype)) return size_of(dtype) == 8 ? DType::kInt64 : DType::kInt32;
  return dtype == DType::kFloat64 ? dtype : DType::kFloat32;
}

// For any dtype and any places, by way of results that lie by rows.
void multiply_and_move(const Context& context, const Matrices& a, const Matrices& b,
                       ProductWeights packed, const MatrixStack& places, Tensor& c) {
  const DType wide = arithmetic_dtype(c.dtype());
  const Tensor left = cast(context, a.tensor, wide);
  const Tensor right = packed ? b.tensor : cast(context, b.tensor, wide);
  const StridedView view = places.view();
  const MatrixStack in_order = MatrixStack::on_last_axes(view.sizes);
  const bool is_direct = wide == c.dtype() && places == in_order;
  Tensor sums = is_direct ? c : context.allocate(wide, view.sizes);
  if (wide == DType::kFloat32) {
    multiply_floats(context, {left, a.stack}, {right, b.stack}, packed, in_order, sums);
  } else if (wide == DType::kFloat64) {
    multiply_row_by_row<double>(context, {left, a.stack}, {right, b.stack}, places.batch, sums);
  } else if (wide == DType::kInt32) {
    multiply_row_by_row<std::int32_t>(context, {left, a.stack}, {right, b.stack}, places.batch,
                                      sums);
  } else {
    multiply_row_by_row<std::int64_t>(context, {left, a.stack}, {right, b.stack}, places.batch,
                                      sums);
  }
  if (!is_direct) write_view(context, cast(context, sums, c.dtype()), view, c);
}

}  // namespace

Shape broadcast_batch(const Matrices& a, const Matrices& b) {
  std::optional<Shape> batch = broadcast_shape(a.stack.batch, b.stack.batch);
  FL_CHECK(batch, "the batch sizes of {} and {} do not broadcast", a.tensor.shape(),
           b.tensor.shape());
  return *std::move(batch);
}

void multiply_stacks(const Context& context, const Matrices& a, const Matrices& b,
                     const ProductOperand& weights, const MatrixStack& places, Tensor& c) {
  FL_CHECK(a.tensor.dtype() == b.tensor.dtype() && is_numeric(c.dtype()),
           "a product needs numbers of one dtype, but found {} and {}", a.tensor.dtype(),
           b.tensor.dtype());
  if (c.size() == 0) return;
  if (a.stack.columns == 0) {
    std::memset(c.mutable_bytes(), 0, c.byte_size());
    return;
  }
  const ProductWeights packed = weights.weights_as(b.stack);
  if (!packed && weights.is_packed()) {
    const Tensor elements = cast(context, weights.elements(b.tensor), c.dtype());
    return multiply_stacks(context, a, {elements, b.stack}, {}, places, c);
  }
  const auto multiply = [&](const Matrices& left, const Matrices& right, const MatrixStack& to) {
    const bool is_direct =
        c.dtype() == DType::kFloat32 && (to.column_stride == 1 || to.columns == 1);
    (is_direct ? multiply_floats : multiply_and_move)(context, left, right, packed, to, c);
  };
  if (packed || !is_better_reversed(a.stack, b.stack, places)) return multiply(a, b, places);
  multiply({b.tensor, b.stack.transposed()}, {a.tensor, a.stack.transposed()}, places.transposed());
}

Tensor batched_product(const Context& context, const Tensor& a, const Tensor& b,
                       Transposes transposes, const ProductOperand& weights) {
  const Matrices left{a, MatrixStack::on_last_axes(a.shape(), transposes.a)};
  const Matrices right{b, MatrixStack::on_last_axes(b.shape(), transposes.b)};
  FL_CHECK(left.stack.columns == right.stack.rows,
           "the inner sizes of a product must agree, but they are {} in {} and {} in {}",
           left.stack.columns, a.shape(), right.stack.rows, b.shape());
  Shape shape = broadcast_batch(left, right);
  shape.push_back(left.stack.rows);
  shape.push_back(right.stack.columns);
  Tensor c = context.allocate(a.dtype(), std::move(shape));
  multiply_stacks(context, left, right, weights, MatrixStack::on_last_axes(c.shape()), c);
  return c;
}

}  // namespace fuseline::ops

// Sums and products of a sparse tensor and another tensor.

#include <algorithm>
#include <cmath>

#include "core/tensor_values.h"
#include "core/visit.h"
#include "ops/array/gather.h"
#include "ops/array/scatter.h"
#include "ops/array/strided_copy.h"
#include "ops/axis_map.h"
#include "ops/deadline_checker.h"
#include "ops/inference.h"
#include "ops/invoke.h"
#include "ops/math/cast.h"
#include "ops/operand_checks.h"
#include "ops/sparse/coo.h"
#include "ops/supported_dtypes.h"

namespace fuseline::ops {
namespace {

// Two sorted tensors of one shape, operands 0 to 5, with zeros wherever only the other has an
// entry.
struct Aligned {
  Coo a;
  Tensor b_values;
  std::vector<bool> is_shared;
};

Aligned align(const Call& call) {
  const Context& context = call.context();
  const Coo a = Coo::read(call[0], call[1], call[2]);
  const Coo b = Coo::read(call[3], call[4], call[5]);
  FL_CHECK(a.shape == b.shape, "the dense shapes must be equal, but are {} and {}", a.shape,
           b.shape);
  expect_dtype(b.values, a.values.dtype(), "b_values");

  Ints a_places;
  Ints b_places;
  std::vector<bool> is_shared;
  while (std::ssize(a_places) < a.size() || std::ssize(b_places) < b.size()) {
    const std::int64_t i = std::ssize(a_places);
    const std::int64_t j = std::ssize(b_places);
    const bool takes_a = i < a.size() && (j == b.size() || !precedes(b.at(j), a.at(i)));
    const bool takes_b = j < b.size() && (i == a.size() || !precedes(a.at(i), b.at(j)));
    if (takes_a) a_places.push_back(std::ssize(is_shared));
    if (takes_b) b_places.push_back(std::ssize(is_shared));
    is_shared.push_back(takes_a && takes_b);
  }
  const std::int64_t count = std::ssize(is_shared);
  Aligned result{{context.allocate(DType::kInt64, {count, a.rank()}),
                  context.zeros(a.values.dtype(), {count}), a.shape},
                 context.zeros(a.values.dtype(), {count}),
                 std::move(is_shared)};
  scatter_rows(Combine::kReplace, a.indices, a_places, result.a.indices);
  scatter_rows(Combine::kReplace, b.indices, b_places, result.a.indices);
  scatter_rows(Combine::kReplace, a.values, a_places, result.a.values);
  scatter_rows(Combine::kReplace, b.values, b_places, result.b_values);
  return result;
}

// Where both have an entry, a sum below the threshold is left out.
class SparseAdd : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    Types results = coo_types({}, merge(in[0].dim(1), in[2].dim(0)), in[1].layout());
    if (in[2].elements) results[2] = holding(results[2], *in[2].elements);
    return results;
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    expect_rank(call[6], 0, "thresh");
    auto [sum, term, is_shared] = align(call);
    sum.values = invoke("AddV2"_op, call.context(), {sum.values, term})[0];
    const double threshold = to_doubles(call[6])[0];
    const std::vector<double> values = to_doubles(sum.values);
    Ints kept;
    for (std::int64_t i = 0; i < sum.size(); ++i) {
      if (!is_shared[i] || threshold <= std::abs(values[i])) kept.push_back(i);
    }
    sum.take(call.context(), kept).emit(call);
  }
};

// Gives indices and values. The dense shape is that of its operands.
class SparseExtreme : public Op {
 public:
  explicit SparseExtreme(bool largest) : dense_op_(largest ? "Maximum"_op : "Minimum"_op) {}

  Types infer(const OperandTypes& in) const override {
    Types results = coo_types({}, in[0].dim(1), in[1].layout());
    results.pop_back();
    return results;
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const Aligned both = align(call);
    call.output(0) = both.a.indices;
    call.output(1) = invoke(dense_op_, call.context(), {both.a.values, both.b_values})[0];
  }

 private:
  OpId dense_op_;
};

class SparseTensorDenseAdd : public Op {
 public:
  Types infer(const OperandTypes& in) const override { return only(in[3].layout()); }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.keep(In(3), 0, Out(), 0);
    map.sparse(map.given_list(map.label(Out(), 0)), In(0), In(1), In(2));
    if (!in[3].shape) map.mix_all();
    for (int axis = 1; axis < in[3].rank(); ++axis) map.read_size(2, axis);
  }

  void run(Call& call) const override {
    const Coo a = Coo::read(call[0], call[1], call[2]);
    const Tensor& b = call[3];
    expect_shape(b, a.shape, "b");
    expect_dtype(b, a.values.dtype(), "b");
    Tensor& result = call.output() = copied(call.context(), b);
    const Tensor places = flat_positions(call.context(), a.indices, a.shape);
    scatter_rows(Combine::kAdd, a.values, places.data<std::int64_t>(), result);
  }
};

enum class Arithmetic : std::uint8_t { kAdd, kMultiply, kDivide };

// Combines each value with the element at its place in a dense tensor, broadcast to the same shape.
class SparseDenseCwise : public Op {
 public:
  explicit SparseDenseCwise(Arithmetic arithmetic)
      : dense_op_(instantiate(
            std::array{"AddV2"_op, "Mul"_op, "RealDiv"_op}[static_cast<int>(arithmetic)])) {}

  Types infer(const OperandTypes& in) const override {
    return only(Type::vector(in[1].dtype, merge(in[1].dim(0), in[0].dim(0))));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.sparse(map.given_list(), In(0), In(1), In(2));
    map.mix_all();
  }

  void run(Call& call) const override {
    const Coo sparse = Coo::read(call[0], call[1], call[2]);
    const Tensor& dense = call[3];
    const int added = sparse.rank() - dense.rank();
    bool fits = added >= 0;
    for (int axis = 0; fits && axis < dense.rank(); ++axis) {
      fits = dense.dim(axis) == 1 || dense.dim(axis) == sparse.shape[added + axis];
    }
    FL_CHECK(fits, "cannot broadcast the dense shape {} to the sparse shape {}", dense.shape(),
             sparse.shape);
    Tensor scratch = flat_positions(call.context(), sparse.indices, sparse.shape);
    const std::span<std::int64_t> places = scratch.mutable_data<std::int64_t>();
    for (std::int64_t entry = 0; entry < sparse.size(); ++entry) {
      const Coordinates at = sparse.at(entry).subspan(added);
      places[entry] = 0;
      for (int axis = 0; axis < dense.rank(); ++axis) {
        if (dense.dim(axis) != 1) places[entry] = places[entry] * dense.dim(axis) + at[axis];
      }
    }
    const std::array operands{sparse.values,
                              take_rows(call.context(), dense.reshaped({dense.size()}), places)};
    invoke(dense_op_, call.context(), operands, {&call.output(), 1});
  }

 private:
  OpInstance dense_op_;
};

// to += scale * from, in blocks whose fixed length the compiler turns into vectors.
template <typename T>
void add_scaled(Widened<T> scale, const T* __restrict from, std::int64_t count,
                Widened<T>* __restrict to) {
  constexpr std::int64_t kBlock = 8;
  std::int64_t i = 0;
  for (; i + kBlock <= count; i += kBlock) {
    for (std::int64_t k = 0; k < kBlock; ++k)
      to[i + k] += scale * static_cast<Widened<T>>(from[i + k]);
  }
  for (; i < count; ++i) to[i] += scale * static_cast<Widened<T>>(from[i]);
}

class SparseTensorDenseMatMul : public Op {
 public:
  explicit SparseTensorDenseMatMul(AttrReader& attrs)
      : row_axis_(attrs.get<bool>("adjoint_a", false) ? 1 : 0),
        transposes_b_(attrs.get<bool>("adjoint_b", false)) {}

  Types infer(const OperandTypes& in) const override {
    expect_supported(Multiplied{}, in[3].dtype);
    const Dim rows = Type(in[1].dtype, in[2].spelled_shape()).dim(row_axis_);
    return only(Type(in[3].dtype, Dims{rows, in[3].dim(transposes_b_ ? 0 : 1)}));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.sparse(map.given_list(map.label(Out(), 0)), In(0), In(1), In(2));
    map.read_size(2, 1);
    if (row_axis_ != 0) map.mix_all();
  }

  void run(Call& call) const override {
    const Coo a = Coo::read(call[0], call[1], call[2]);
    FL_CHECK(a.rank() == 2, "the sparse tensor must be a matrix, but has shape {}", a.shape);
    expect_rank(call[3], 2, "b");
    expect_dtype(call[3], a.values.dtype(), "b");
    const Tensor b = transposes_b_ ? transposed(call.context(), call[3], {1, 0}) : call[3];
    FL_CHECK(a.shape[1 - row_axis_] == b.dim(0),
             "the inner sizes of the product must be equal, but are {} and {}",
             a.shape[1 - row_axis_], b.dim(0));

    visit(Multiplied{}, b.dtype(),
          [&]<typename T>() { call.output() = multiply<T>(call.context(), a, b); });
  }

 private:
  using Multiplied = JoinTypes<FloatTypes, IndexTypes>;

  template <typename T>
  Tensor multiply(const Context& context, const Coo& a, const Tensor& b) const {
    const std::int64_t rows = a.shape[row_axis_];
    const std::int64_t width = b.dim(1);
    Tensor sums = context.zeros(kDTypeOf<Widened<T>>, {rows, width});
    Widened<T>* to = sums.mutable_data<Widened<T>>().data();
    const T* values = a.values.data<T>().data();
    const T* from = b.data<T>().data();
    DeadlineChecker deadline(context);
    for (std::int64_t entry = 0; entry < a.size() && sums.size() > 0 && b.size() > 0; ++entry) {
      deadline.step(width);
      const std::int64_t row = a.at(entry)[row_axis_];
      const std::int64_t inner = a.at(entry)[1 - row_axis_];
      FL_CHECK(row >= 0 && row < rows && inner >= 0 && inner < b.dim(0),
               "index {} is outside shape {}", Shape(a.at(entry)), a.shape);
      add_scaled(static_cast<Widened<T>>(values[entry]), from + inner * width, width,
                 to + row * width);
    }
    return cast(context, sums, b.dtype());
  }

  int row_axis_;
  bool transposes_b_;
};

constexpr OperandSpecs kTwoSparseOperands{"a_indices", "a_values", "a_shape",
                                          "b_indices", "b_values", "b_shape"};
constexpr OperandSpecs kCwiseOperands{"sp_indices", "sp_values", "sp_shape", "dense"};

const OpFamily kArithmeticFamily{
    "sparse",
    {
        define<SparseAdd>("SparseAdd"_op,
                          {.operands = {"a_indices", "a_values", "a_shape", "b_indices", "b_values",
                                        "b_shape", "thresh"}}),
        define<SparseExtreme, true>("SparseSparseMaximum"_op, {.operands = kTwoSparseOperands}),
        define<SparseExtreme, false>("SparseSparseMinimum"_op, {.operands = kTwoSparseOperands}),
        define<SparseTensorDenseAdd>("SparseTensorDenseAdd"_op,
                                     {.operands = {"a_indices", "a_values", "a_shape", "b"}}),
        define<SparseDenseCwise, Arithmetic::kAdd>("SparseDenseCwiseAdd"_op,
                                                   {.operands = kCwiseOperands}),
        define<SparseDenseCwise, Arithmetic::kMultiply>("SparseDenseCwiseMul"_op,
                                                        {.operands = kCwiseOperands}),
        define<SparseDenseCwise, Arithmetic::kDivide>("SparseDenseCwiseDiv"_op,
                                                      {.operands = kCwiseOperands}),
        define<SparseTensorDenseMatMul>("SparseTensorDenseMatMul"_op,
                                        {.operands = {"a_indices", "a_values", "a_shape", "b"}}),
    }};

}  // namespace
}  // namespace fuseline::ops

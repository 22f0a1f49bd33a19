#include "ops/array/scatter.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/visit.h"
#include "ops/array/gather.h"
#include "ops/array/strided_copy.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/strings/text.h"
#include "ops/supported_dtypes.h"

namespace fuseline::ops {
namespace {

using CombinedTypes = JoinTypes<NumberTypes, TypeList<bool>>;

// Integers wrap around.
template <typename T>
T wrapped_product(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
  } else {
    return a * b;
  }
}

template <typename T>
T wrapped_quotient(T a, T b) {
  if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    if (b == -1) return wrapped_product(a, b);  // Dividing the least integer by it would trap.
  }
  return static_cast<T>(a / b);
}

template <typename T>
void combine_row(Combine combine, const T* from, std::int64_t width, T* to) {
  const auto apply = [&](const auto& function) {
    for (std::int64_t i = 0; i < width; ++i) {
      to[i] = static_cast<T>(
          function(static_cast<Widened<T>>(to[i]), static_cast<Widened<T>>(from[i])));
    }
  };
  switch (combine) {
    case Combine::kSubtract: return apply([](auto a, auto b) { return a - b; });
    case Combine::kMultiply: return apply([](auto a, auto b) { return wrapped_product(a, b); });
    case Combine::kDivide: return apply([](auto a, auto b) { return wrapped_quotient(a, b); });
    case Combine::kMin: return apply([](auto a, auto b) { return std::min(a, b); });
    case Combine::kMax: return apply([](auto a, auto b) { return std::max(a, b); });
    default: return apply([](auto a, auto b) { return a + b; });
  }
}

// Adding strings joins them.
void append_rows(Context& context, const Tensor& updates, std::span<const std::int64_t> rows,
                 Tensor& target) {
  const auto from = updates.data<std::string_view>();
  const auto to = target.mutable_data<std::string_view>();
  DeadlineChecker deadline(context);
  for (std::size_t i = 0; i < from.size(); ++i) {
    const std::size_t width = from.size() / rows.size();
    if (rows[i / width] < 0) continue;
    std::string_view& text = to[rows[i / width] * width + i % width];
    text = text.empty() ? from[i] : join_text(std::array{text, from[i]}, "", context, deadline);
  }
}

// What ScatterNd and the TensorScatter ops share.
class ScatterOp : public Op {
 public:
  ScatterOp(AttrReader& attrs, Combine combine)
      : combine_(combine), bad_indices_(read_bad_indices_policy(attrs)) {}

 protected:
  void expect_combinable(DType dtype) const {
    if (combine_ != Combine::kReplace && !appends(dtype)) expect_supported(CombinedTypes{}, dtype);
  }
  void scatter(Context& context, Tensor indices, const Tensor& updates, Tensor& target) const;

 private:
  bool appends(DType dtype) const { return combine_ == Combine::kAdd && dtype == DType::kString; }

  Combine combine_;
  BadIndices bad_indices_;
};

void ScatterOp::scatter(Context& context, Tensor indices, const Tensor& updates,
                        Tensor& target) const {
  expect_min_rank(target, 1, "the result");
  expect_dtype(updates, target.dtype(), "updates");
  if (indices.rank() == 1) indices = indices.reshaped({indices.size(), 1});
  const Tensor rows = flat_positions(context, indices, target.shape(), bad_indices_);
  Shape expected = rows.shape();
  expected.append(target.shape().slice(static_cast<int>(indices.shape().back()), target.rank()));
  expect_shape(updates, expected, "updates");
  if (appends(target.dtype()))
    return append_rows(context, updates, rows.data<std::int64_t>(), target);
  scatter_rows(combine_, updates, rows.data<std::int64_t>(), target);
}

class ScatterNd : public ScatterOp {
 public:
  explicit ScatterNd(AttrReader& attrs) : ScatterOp(attrs, Combine::kAdd) {}

  Types infer(const OperandTypes& in) const override {
    expect_combinable(in[1].dtype);
    return only(Type(in[1].dtype, in[2].spelled_shape()));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    expect_rank(call[2], 1, "shape");
    call.output() = call.context().zeros(call[1].dtype(), spelled_shape(call[2], "shape"));
    scatter(call.context(), call[0], call[1], call.output());
  }
};

class TensorScatter : public ScatterOp {
 public:
  using ScatterOp::ScatterOp;

  Types infer(const OperandTypes& in) const override {
    expect_combinable(in[0].dtype);
    return only(in[0].layout());
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const Tensor indices = call[1];
    const Tensor updates = call[2];
    Tensor target = call.take(0);
    if (!target.is_exclusive()) target = copied(call.context(), target);
    scatter(call.context(), indices, updates, target);
    call.output() = std::move(target);
  }
};

constexpr OperandSpecs kTensorScatterOperands{"tensor", "indices", "updates"};

const OpFamily kScatterFamily{
    "array",
    {
        define<ScatterNd>("ScatterNd"_op, {.operands = {"indices", "updates", "shape"}}),
        define<TensorScatter, Combine::kReplace>("TensorScatterUpdate"_op,
                                                 {.operands = kTensorScatterOperands}),
        define<TensorScatter, Combine::kAdd>("TensorScatterAdd"_op,
                                             {.operands = kTensorScatterOperands}),
        define<TensorScatter, Combine::kSubtract>("TensorScatterSub"_op,
                                                  {.operands = kTensorScatterOperands}),
        define<TensorScatter, Combine::kMin>("TensorScatterMin"_op,
                                             {.operands = kTensorScatterOperands}),
        define<TensorScatter, Combine::kMax>("TensorScatterMax"_op,
                                             {.operands = kTensorScatterOperands}),
    }};

}  // namespace

void scatter_rows(Combine combine, const Tensor& updates, std::span<const std::int64_t> rows,
                  Tensor& target) {
  if (updates.size() == 0) return;
  const std::int64_t width = updates.size() / std::ssize(rows);
  if (combine != Combine::kReplace) {
    return visit(CombinedTypes{}, target.dtype(), [&]<typename T>() {
      const T* from = updates.data<T>().data();
      T* to = target.mutable_data<T>().data();
      for (std::size_t i = 0; i < rows.size(); ++i) {
        if (rows[i] >= 0) combine_row(combine, from + i * width, width, to + rows[i] * width);
      }
    });
  }
  if (width == 1) {
    return visit_opaque(target.dtype(), [&]<typename Item>() {
      const auto* from = reinterpret_cast<const Item*>(updates.bytes());
      auto* to = reinterpret_cast<Item*>(target.mutable_bytes());
      for (std::size_t i = 0; i < rows.size(); ++i) {
        if (rows[i] >= 0) to[rows[i]] = from[i];
      }
    });
  }
  const std::int64_t bytes = width * element_bytes(target);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] < 0) continue;
    std::memcpy(target.mutable_bytes() + rows[i] * bytes, updates.bytes() + i * bytes, bytes);
  }
}

}  // namespace fuseline::ops

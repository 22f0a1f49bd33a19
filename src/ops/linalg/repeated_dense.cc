// RepeatedDense(queries..., keys..., query_w, key_w, [product_w], [bias], [mask]), an op of ours in
// float32:
//
//   y = activation(concat(queries) query_w + concat(keys) key_w
//                  + (queries[0] * keys[0]) product_w + bias)
//
// It is a Dense over parts that are joined on their last axis. Each key is [..., T, width]. Each
// query is [..., 1, width] and stands for T copies of itself, so its share is computed once. With
// three axes or more, the first may have size 1 in any part, as when candidates share a history.
//
// The attribute `queries` counts them, and `has_product` says whether there is a product_w. The
// rest are Dense's; it takes no addend, scale or residual.

#include <algorithm>
#include <optional>

#include "core/visit.h"
#include "kernels/query_weights.h"
#include "ops/axis_map.h"
#include "ops/linalg/dense.h"
#include "ops/linalg/product_operand.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/row_mask.h"
#include "ops/weights/weight_packer.h"

namespace fuseline::ops {
namespace {

// Threads share out the keys of one query in stretches of this many: two of a product's blocks.
constexpr std::int64_t kKeysAtOnce = 192;

// Operands [first, last), side by side. One that has fewer rows than the result is repeated.
struct Parts {
  const Call& call;
  int first;
  int last;

  std::int64_t width() const {
    std::int64_t total = 0;
    for (int i = first; i < last; ++i) total += call[i].shape().back();
    return total;
  }

  static const float* row_of(const Tensor& part, std::int64_t row) {
    return part.data<float>().data() +
           (part.size() == 0 ? 0 : row * part.shape().back() % part.size());
  }

  // Some rows that no part starts again in. Those of several parts are joined in `scratch`.
  kernels::ConstRows rows(std::int64_t row, std::int64_t count, Tensor& scratch) const {
    if (last - first == 1) return {row_of(call[first], row), width()};
    if (!scratch.defined() || scratch.dim(0) < count) {
      scratch = Tensor::uninitialized(DType::kFloat32, {count, width()});
    }
    const kernels::MutableRows joined{scratch.mutable_data<float>().data(), width()};
    join(row, count, joined);
    return joined;
  }

  void join(std::int64_t row, std::int64_t count, kernels::MutableRows to) const {
    for (int i = first; i < last; to.data += call[i++].shape().back()) {
      kernels::copy_matrix(
          kernels::MatrixView::row_major(row_of(call[i], row), count, call[i].shape().back()), to);
    }
  }
};

class RepeatedDense final : public Op {
 public:
  explicit RepeatedDense(AttrReader& attrs)
      : options_(DenseOptions::read(attrs)),
        queries_(static_cast<int>(attrs.get<std::int64_t>("queries"))),
        has_product_(attrs.get<bool>("has_product", false)) {}

  Types infer(const OperandTypes& in) const override {
    if (in[0].dtype != DType::kFloat32) refuse_unsupported(in[0].dtype);
    const Positions at = positions(in.size());
    const int rank = in[queries_].rank();
    if (rank < 2) return {Type(DType::kFloat32)};
    Dims shape = *in[queries_].shape;
    for (int i = 0; i < at.parts; ++i) {
      for (int axis = 0; axis < rank - (i < queries_ ? 2 : 1); ++axis) {
        shape[axis] = axis == 0 && rank > 2 ? broadcast(Dims{shape[0]}, Dims{in[i].dim(0)})->front()
                                            : merge(shape[axis], in[i].dim(axis));
      }
    }
    shape.back() = in[at.query_w].dim(1);
    return {Type(DType::kFloat32, shape)};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    const int parts = positions(in.size()).parts;
    const int rank = in[queries_].rank();
    for (int i = 0; i < parts; ++i) {
      for (int axis = 0; axis < rank - (i < queries_ ? 2 : 1); ++axis) {
        map.mark(
            In(i),
            {.label = map.label(Out(), axis), .axis = axis, .broadcasts = axis == 0 && rank > 2});
      }
    }
    if (options_.has_mask) map.use(options_.mask_position(in.size()), AxisMap::Use::kNothing);
  }

  void lower(const OperandTypes& in, WeightPacker& packer) override {
    const Positions at = positions(in.size());
    const auto widths = [&](int first, int last) {
      Ints all;
      for (int i = first; i < last && packer.precision() == Precision::kInt8; ++i) {
        all.push_back(in[i].dim(-1).is_known() ? in[i].dim(-1).value() : 0);
      }
      return all;
    };
    query_w_.narrow_or_lower_matrix(in, at.query_w, packer, widths(0, queries_));
    if (!has_product_) {
      return key_w_.narrow_or_lower_matrix(in, at.key_w, packer, widths(queries_, at.parts));
    }
    key_w_.lower_matrix(in, at.key_w, packer);
    product_w_.lower_matrix(in, at.product_w, packer);
    if (packer.precision() != Precision::kExact) {
      packer.keep_wide("the weights of its keys are made anew for each query");
    }
  }

  void run(Call& call) const override {
    const Positions at = positions(call.size());
    Shape shape = leading_shape(call, at.parts);
    const std::int64_t columns = checked_columns(call, at);
    const std::int64_t steps = shape.back();
    shape.push_back(columns);
    Tensor& y = call.allocate(0, DType::kFloat32, std::move(shape));
    if (y.size() == 0) return;
    multiply_keys(call, at, query_shares(call, at, y.size() / columns / steps), steps);
  }

 private:
  struct Positions {
    int parts;  // How many.
    int query_w;
    int key_w;
    int product_w;
    int bias;
  };

  Positions positions(int operands) const {
    const int parts =
        operands - 2 - int{has_product_} - int{options_.has_bias} - int{options_.has_mask};
    FL_CHECK(queries_ > 0 && queries_ < parts,
             "expected some of the {} inputs to be queries, found {}", parts, queries_);
    OperandCounter at(parts);
    return {parts, at.next(), at.next(), at.next(has_product_), at.next(options_.has_bias)};
  }

  // The result's sizes but the last.
  Shape leading_shape(const Call& call, int parts) const {
    const Tensor& keys = call[queries_];
    expect_min_rank(keys, 2, "the input");
    const int rank = keys.rank();
    Shape leading = keys.shape().slice(0, rank - 1);
    for (int i = 0; i < parts; ++i) {
      const Tensor& part = call[i];
      expect_dtype(part, DType::kFloat32, "the input");
      bool fits = part.rank() == rank && part.dim(rank - 2) == (i < queries_ ? 1 : leading.back());
      for (int axis = 0; fits && axis < rank - 2; ++axis) {
        if (axis == 0 && leading[0] == 1) leading[0] = part.dim(0);
        fits = part.dim(axis) == leading[axis] || (axis == 0 && part.dim(0) == 1);
      }
      FL_CHECK(fits, "an input of shape {} cannot be joined to keys of shape {}", part.shape(),
               keys.shape());
    }
    return leading;
  }

  std::int64_t checked_columns(const Call& call, const Positions& at) const {
    expect_rank(call[at.query_w], 2, "the weights");
    const std::int64_t columns = call[at.query_w].dim(1);
    expect_shape(call[at.query_w], {Parts{call, 0, queries_}.width(), columns},
                 "the queries' weights");
    expect_shape(call[at.key_w], {Parts{call, queries_, at.parts}.width(), columns},
                 "the keys' weights");
    if (has_product_) {
      for (const int factor : {0, queries_}) {
        expect_shape(call[at.product_w], {call[factor].shape().back(), columns},
                     "the product's weights");
      }
    }
    if (options_.has_bias) expect_shape(call[at.bias], {columns}, "the bias");
    return columns;
  }

  // With the bias, for each of `count` queries.
  Tensor query_shares(const Call& call, const Positions& at, std::int64_t count) const {
    const Parts queries{call, 0, queries_};
    const std::int64_t columns = call[at.query_w].dim(1);
    Tensor joined = call.context().allocate(DType::kFloat32, {count, queries.width()});
    const kernels::MutableRows rows{joined.mutable_data<float>().data(), queries.width()};
    for (std::int64_t i = 0; i < count; ++i) queries.join(i, 1, rows.from(i));
    Tensor shares = call.context().allocate(DType::kFloat32, {count, columns});
    const float* bias = options_.has_bias ? call[at.bias].data<float>().data() : nullptr;
    kernels::PackedWeights scratch;
    const ProductWeights query_w = query_w_.weights(call[at.query_w], scratch);
    query_w.multiply(call.context(), {.rows = count,
                                      .a = rows,
                                      .epilogue = {.bias = {bias, 0}},
                                      .c = {shares.mutable_data<float>().data(), columns}});
    return shares;
  }

  void multiply_keys(Call& call, const Positions& at, const Tensor& shares,
                     std::int64_t steps) const {
    const Parts keys{call, queries_, at.parts};
    const std::int64_t columns = shares.dim(1);
    const kernels::MutableRows y{call.output().mutable_data<float>().data(), columns};
    const RowMask mask(call, options_.has_mask, options_.skipped_flag, shares.dim(0) * steps);
    kernels::PackedWeights key_scratch;
    kernels::PackedWeights product_scratch;
    const ProductWeights key_w = key_w_.weights(call[at.key_w], key_scratch);
    const kernels::PackedWeights* product_w =
        has_product_ ? &product_w_.matrix(call[at.product_w], product_scratch) : nullptr;
    const std::int64_t stretches = kernels::divide_up(steps, kKeysAtOnce);

    const auto multiply_stretches = [&](std::int64_t begin, std::int64_t end) {
      std::optional<kernels::QueryWeights> combined;
      if (has_product_) combined.emplace(*key_w.packed, *product_w);
      Tensor joined;
      for (std::int64_t stretch = begin; stretch < end; ++stretch) {
        const std::int64_t query = stretch / stretches;
        const std::int64_t first = query * steps + stretch % stretches * kKeysAtOnce;
        const std::int64_t last = std::min(first + kKeysAtOnce, (query + 1) * steps);
        const auto [first_live, last_live] = mask.live_span(first, last);
        std::fill(y[first], y[first_live], 0.0F);
        std::fill(y[last_live], y[last], 0.0F);
        if (first_live == last_live) continue;
        const ProductWeights w =
            combined ? ProductWeights{&combined->for_query(Parts::row_of(call[0], query))} : key_w;
        w.multiply(call.context(),
                   {.rows = last_live - first_live,
                    .a = keys.rows(first_live, last_live - first_live, joined),
                    .epilogue = {.bias = {shares.data<float>().data() + query * columns, 0},
                                 .activation = options_.activation,
                                 .alpha = options_.alpha},
                    .c = y.from(first_live)});
      }
    };
    call.threads().parallel_for(
        shares.dim(0) * stretches,
        kernels::product_nanoseconds(steps / stretches, key_w.depth(), columns),
        multiply_stretches);
  }

  DenseOptions options_;
  int queries_;
  bool has_product_;
  ProductOperand query_w_;
  ProductOperand key_w_;
  ProductOperand product_w_;
};

const OpFamily kRepeatedDenseFamily{
    "linear algebra",
    {define<RepeatedDense>("RepeatedDense"_op,
                           {.operands = {variadic("parts"), "query_w", "key_w", variadic("terms")},
                            .internal = true,
                            .fused = true})}};

}  // namespace
}  // namespace fuseline::ops

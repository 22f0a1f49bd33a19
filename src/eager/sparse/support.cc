// The dense functions that also take a SparseTensor.

#include "core/check.h"
#include "eager/convert.h"
#include "eager/index_vectors.h"
#include "eager/registry.h"
#include "eager/run_op.h"
#include "eager/trace/tracing.h"
#include "fuseline/array.h"
#include "fuseline/math.h"
#include "fuseline/operators.h"
#include "fuseline/sparse_tensor.h"

namespace fuseline::eager {
namespace {

// The elements that `dense`, broadcast to the sparse shape, has at the sparse tensor's entries.
Tensor at_entries(const SparseTensor& sparse, const Tensor& dense) {
  constexpr std::string_view kMessage = "the dense operand does not broadcast to the sparse shape";
  const int skipped = sparse.rank() - dense.rank();
  FL_CHECK(skipped >= 0, "{}: found {} and {}", kMessage, dense.shape(), sparse.shape());
  if (has_known_shape(dense)) {
    // The axes that repeat can be left out at once.
    const Shape shape = sparse.shape();
    ops::Ints kept;
    Sizes kept_sizes;
    bool is_known_to_fit = true;
    for (int axis = 0; axis < dense.rank(); ++axis) {
      if (dense.dim(axis) == 1) continue;
      is_known_to_fit &= dense.dim(axis) == shape[skipped + axis];
      kept.push_back(skipped + axis);
      kept_sizes.emplace_back(dense.dim(axis));
    }
    if (kept.empty()) return reshaped(dense, {});
    if (is_known_to_fit) {
      return gather_nd(reshaped(dense, kept_sizes),
                       gather(sparse.indices(), int_vector(kept), {.axis = 1}));
    }
  }
  const Tensor axes = positions(skipped, sparse.rank());
  const Tensor sizes = shape_tensor(dims_of(dense));
  FL_CHECK(
      require_all(equal(sizes, 1) | equal(sizes, gather(sparse.dense_shape(), axes)), kMessage),
      "{}: found {} and {}", kMessage, dense.shape(), sparse.shape());
  return gather_nd(dense, where(equal(sizes, 1), 0, gather(sparse.indices(), axes, {.axis = 1})));
}

Tensor shape_of(const SparseTensor& input, std::optional<DType> out_type) {
  return as_index_dtype(input.dense_shape(), out_type.value_or(DType::kInt32));
}

Tensor size_of_sparse(const SparseTensor& input, std::optional<DType> out_type) {
  const Tensor& sizes = input.dense_shape();
  // Unlike a product of tensors, element_count() refuses to overflow.
  const Size count = sizes.is_traced() ? Size(reduce_prod(sizes)) : input.shape().element_count();
  return as_index_dtype(count.tensor(), out_type.value_or(DType::kInt32));
}

Tensor rank_of(const SparseTensor& input) { return Tensor::scalar<std::int32_t>(input.rank()); }

}  // namespace

void support_sparse(Registry& registry) {
  const std::vector<TypeSignature> first_is_sparse{{{0, type_of<SparseTensor>()}}};
  registry.support("shape", first_is_sparse, shape_of);
  registry.support("size", first_is_sparse, size_of_sparse);
  registry.support("rank", first_is_sparse, rank_of);

  // These keep 0 at 0, so only the entries change.
  for (const std::string_view name : {"cast", "math.abs", "math.erf", "math.negative", "math.sign",
                                      "math.sqrt", "math.square", "math.tanh"}) {
    registry.support(name, first_is_sparse,
                     [&api = registry.find(name)](const Arguments& call) -> Value {
                       const auto x = call[0].as<SparseTensor>();
                       return x.with_values(api.call_with(call, {address_of(x.values())}));
                     });
  }

  const TypeSignature sparse_by_dense{{0, type_of<SparseTensor>()}, {1, any_dense()}};
  for (const std::string_view name : {"math.multiply", "math.divide"}) {
    registry.support(name, {sparse_by_dense},
                     [&api = registry.find(name)](const Arguments& call) -> Value {
                       const auto x = call[0].as<SparseTensor>();
                       const Value y = at_entries(x, to_tensor_like(call[1], x.dtype()));
                       return x.with_values(api.call_with(call, {address_of(x.values()), &y}));
                     });
  }
  registry.support("math.multiply", {{{0, any_dense()}, {1, type_of<SparseTensor>()}}},
                   [](const Value& x, const SparseTensor& y) { return multiply(y, x); });
}

}  // namespace fuseline::eager

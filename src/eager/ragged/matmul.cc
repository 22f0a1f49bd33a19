// The product of ragged batches of matrices, each of which is rectangular.

#include <algorithm>
#include <array>
#include <string>

#include "core/check.h"
#include "eager/ragged/parts.h"
#include "eager/registry.h"
#include "fuseline/array.h"
#include "fuseline/math.h"

namespace fuseline::eager {
namespace {

Tensor as_matrix(const RaggedParts& parts) {
  if (parts.ragged_rank() == 0) return parts.flat;
  const Tensor lengths = parts.partitions[0].lengths();
  const Size width = largest_of(lengths, 0);
  require(equal(lengths, width.tensor()), "the rows of a matrix must have one length");
  return reshaped(parts.flat, {parts.rows(), width});
}

RaggedParts item_of(const RaggedParts& batch, std::int64_t index) {
  return RaggedParts::of(subscript(RaggedParts(batch).to_value(), {index}));
}

bool transposes(const Arguments& call, const std::string& operand) {
  return call["transpose_" + operand].as<bool>() || call["adjoint_" + operand].as<bool>();
}

RaggedParts empty_product(const Arguments& call, const RaggedParts& a, const RaggedParts& b,
                          int levels) {
  Shape shape = a.flat.shape();
  // Only a dimension that stays uniform is read, and that is one of `flat` in its operand.
  const auto size_of = [](const RaggedParts& parts, int from_end) {
    return parts.flat.rank() > from_end ? parts.flat.dim(parts.flat.rank() - from_end) : 0;
  };
  while (shape.rank() < a.rank()) shape.insert(0, 0);
  shape[a.rank() - 2] = size_of(a, transposes(call, "a") ? 1 : 2);
  shape[a.rank() - 1] = size_of(b, transposes(call, "b") ? 2 : 1);
  shape[0] = 0;
  return RaggedParts{.flat = Tensor::zeros(a.flat.dtype(), shape)}.deepened(levels);
}

// A batch comes back with `levels` ragged dimensions.
RaggedParts product(const Api& api, const Arguments& call, const RaggedParts& a,
                    const RaggedParts& b, int levels) {
  if (levels <= 0 || a.rank() == 2) {
    return {.flat = api.call_with(call, {address_of(as_matrix(a)), address_of(as_matrix(b))})};
  }
  if (a.is_traced() || b.is_traced()) {
    fail(ErrorCode::kUnimplemented,
         "a product of ragged batches cannot be traced; use ragged.map_flat_values or to_tensor");
  }
  const std::int64_t rows = a.rows().number();
  if (rows != b.rows().number()) {
    fail(ErrorCode::kBadValue, "the batches have sizes {} and {}", rows, b.rows().number());
  }
  if (rows == 0) return empty_product(call, a, b, levels);
  Value::List items;
  for (std::int64_t i = 0; i < rows; ++i) {
    const RaggedParts item = product(api, call, item_of(a, i), item_of(b, i), levels - 1);
    items.push_back(item.expanded(0).deepened(levels).to_value());
  }
  return RaggedParts::of(concat(items, 0));
}

Value matmul(const Api& api, const Arguments& call) {
  const std::vector<RaggedParts> operands = RaggedParts::of_each(std::array{&call[0], &call[1]});
  const RaggedParts& a = operands[0];
  const RaggedParts& b = operands[1];
  const int rank = a.rank();
  if (rank != b.rank()) {
    fail(ErrorCode::kBadValue, "`a` and `b` must have one rank, found {} and {}", rank, b.rank());
  }
  const bool ragged_columns = b.ragged_rank() >= (transposes(call, "b") ? rank - 2 : rank - 1);
  const int levels = std::max({a.ragged_rank(), b.ragged_rank(), ragged_columns ? rank - 1 : 0});
  return product(api, call, a, b, levels).to_value();
}

}  // namespace

void support_ragged_matmul(Registry& registry) {
  const TypePattern ragged = type_of<RaggedTensor>();
  registry.support(
      "linalg.matmul", {{{"a", ragged}}, {{"b", ragged}}},
      [&api = registry.find("linalg.matmul")](const Arguments& call) { return matmul(api, call); });
}

}  // namespace fuseline::eager

// A ragged tensor from nested lists.

#include <algorithm>

#include "eager/convert.h"
#include "eager/function.h"
#include "eager/ragged/parts.h"
#include "eager/run_op.h"
#include "fuseline/array.h"
#include "fuseline/ragged.h"

namespace fuseline {
namespace eager {
namespace {

// Lists with no scalars fit any ragged rank, so something else must bound it.
constexpr int kMostRaggedRank = 254;

// How deeply lists are nested in `value`.
int depth_of(const Value& value) {
  if (const auto* tensor = value.get_if<Tensor>()) return tensor->rank();
  if (const auto* literal = value.get_if<detail::Literal>()) return literal->elements.rank();
  const auto* list = value.get_if<Value::List>();
  if (list == nullptr) return 0;
  int deepest = 0;
  for (const Value& item : *list) deepest = std::max(deepest, depth_of(item));
  return deepest + 1;
}

[[noreturn]] void refuse_uneven_nesting() {
  fail(ErrorCode::kBadValue,
       "all scalars must be nested equally deep, and inner dimensions be uniform");
}

// Replaces `rows` by their items.
RowPartition open_rows(Value::List& rows) {
  ops::Ints lengths;
  Value::List items;
  for (const Value& row : rows) {
    if (depth_of(row) == 0) refuse_uneven_nesting();
    Value::List own = row.items();
    lengths.push_back(std::ssize(own));
    std::move(own.begin(), own.end(), std::back_inserter(items));
  }
  rows = std::move(items);
  return RowPartition::from_lengths(int_vector(lengths));
}

// The innermost ragged rows are converted whole, which is far quicker than item by item.
RaggedParts join_innermost(const Value::List& rows, DType dtype, const Shape& empty_shape) {
  ops::Ints lengths;
  Value::List filled;
  std::optional<Shape> item_shape;
  for (const Value& row : rows) {
    Tensor tensor = to_tensor(row, dtype);
    if (tensor.rank() == 0) refuse_uneven_nesting();
    lengths.push_back(tensor.dim(0));
    if (tensor.dim(0) == 0) continue;
    const Shape shape = tensor.shape().slice(1, tensor.rank());
    if (item_shape.value_or(shape) != shape) refuse_uneven_nesting();
    item_shape = shape;
    filled.emplace_back(std::move(tensor));
  }
  return {{RowPartition::from_lengths(int_vector(lengths))},
          filled.empty() ? Tensor::zeros(dtype, empty_shape) : concat(filled, 0).as<Tensor>()};
}

Value from_lists(const Value& pylist, std::optional<DType> wanted, std::optional<int> ragged_rank,
                 const std::optional<ops::Ints>& inner_sizes, DType row_splits_dtype) {
  if (pylist.is<RaggedTensor>()) fail(ErrorCode::kBadType, "`pylist` is already a RaggedTensor");
  const DType dtype = wanted ? *wanted : natural_dtype(pylist);
  const Shape inner_shape(inner_sizes.value_or(ops::Ints()));
  const int depth = depth_of(pylist);
  const int levels = ragged_rank.value_or(std::max(0, depth - 1 - inner_shape.rank()));
  if (levels < 0 || levels > kMostRaggedRank || (levels > 0 && depth == 0)) {
    fail(ErrorCode::kBadValue, "lists nested {} deep cannot have a ragged rank of {}", depth,
         levels);
  }
  if (levels == 0) return to_tensor(pylist, dtype);

  RaggedParts outer;
  Value::List rows = pylist.items();
  while (outer.ragged_rank() < levels - 1) outer.partitions.push_back(open_rows(rows));
  Shape empty_shape{0};
  empty_shape.append(inner_shape);
  RaggedParts parts = outer.around(levels - 1, join_innermost(rows, dtype, empty_shape));

  const Shape found = parts.flat.shape().slice(1, parts.flat.rank());
  if (inner_sizes && found != inner_shape) {
    fail(ErrorCode::kBadValue, "expected inner values of shape {}, found {}", inner_shape, found);
  }
  return std::move(parts).to_ragged().with_row_splits_dtype(row_splits_dtype);
}

}  // namespace
}  // namespace eager

Value ragged::constant(const Value& pylist, const ConstantOptions& options) {
  return eager::call<"ragged.constant",
                     "pylist dtype ragged_rank inner_shape name row_splits_dtype",
                     eager::from_lists>(pylist, options.dtype, options.ragged_rank,
                                        options.inner_shape, options.name,
                                        options.row_splits_dtype);
}

}  // namespace fuseline

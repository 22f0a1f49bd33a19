#include "fuseline/tensor_array.h"

#include <algorithm>

#include "core/tensor_values.h"
#include "eager/convert.h"
#include "eager/run_op.h"
#include "eager/trace/sizes.h"
#include "eager/trace/trace.h"

namespace fuseline {
namespace {

using eager::Trace;

// A trace holds every op on a list, since a list cannot be a constant.
Tensor list_op(ops::OpId op, const ops::Attrs& attrs, const eager::Tensors& inputs,
               const PartialShape& expected = {}) {
  if (!eager::is_tracing()) return eager::run_op<1>(ops::instantiate(op, attrs), inputs)[0];
  Trace& trace = Trace::current();
  for (const Tensor& input : inputs) {
    if (input.dtype() == DType::kVariant && !input.is_traced()) {
      fail(ErrorCode::kBadType, "a traced function must make its own TensorArray");
    }
  }
  return trace.tensor_of(trace.add(op, attrs, trace.values_of(inputs)).output(), expected);
}

Tensor spelled(const PartialShape& shape) {
  if (!shape) return Tensor::scalar<std::int32_t>(-1);
  return eager::index_tensor(*shape, {std::ssize(*shape)}, DType::kInt32);
}

// What holds of the items of both. An absent shape is that of no item.
PartialShape common_shape(const PartialShape& a, const PartialShape& b) {
  if (!a || !b) return a ? a : b;
  if (a->size() != b->size()) {
    fail(ErrorCode::kBadValue, "the items of a TensorArray must have one rank, found {} and {}",
         to_string(a), to_string(b));
  }
  PartialShape common = a;
  for (std::size_t axis = 0; axis < a->size(); ++axis) {
    if ((*a)[axis] != (*b)[axis]) (*common)[axis] = -1;
  }
  return common;
}

bool has_every_size(const PartialShape& shape) {
  return shape && std::ranges::none_of(*shape, [](std::int64_t size) { return size < 0; });
}

void expect_item_rank(const PartialShape& shape) {
  if (!shape && eager::is_tracing()) {
    fail(ErrorCode::kBadValue,
         "nothing has been written to this TensorArray yet, so it needs an `element_shape`");
  }
}

}  // namespace

TensorArray::TensorArray(DType dtype, const Value& size, const TensorArrayOptions& options)
    : dtype_(dtype),
      grows_(options.dynamic_size),
      element_shape_(options.element_shape),
      flow_(list_op("TensorListReserve"_op, {{"element_dtype", dtype}},
                    {spelled(element_shape_), eager::int32_scalar(size)})) {}

TensorArray TensorArray::write(const Value& index, const Value& value) const {
  Tensor item = eager::to_tensor(value, dtype_);
  if (eager::is_tracing()) {
    // A read in an earlier step of a loop has relied on the sizes that are known.
    if (!eager::may_have_shape(item, element_shape_)) {
      fail(ErrorCode::kBadValue,
           "the items of this TensorArray have the shape {}, but found {}: give an "
           "`element_shape` with None for each size that differs",
           to_string(element_shape_), item.shape());
    }
    item = eager::with_checked_shape(item, element_shape_);
  }
  TensorArray written = *this;
  written.element_shape_ =
      common_shape(element_shape_, ops::Ints(item.shape().begin(), item.shape().end()));
  written.flow_ = list_op("TensorListSetItem"_op, {{"resize_if_index_out_of_bounds", grows_}},
                          {flow_, eager::int32_scalar(index), item});
  return written;
}

TensorArray TensorArray::unstack(const Value& value) const {
  const Tensor rows = eager::to_tensor(value, dtype_);
  if (rows.rank() == 0) fail(ErrorCode::kBadValue, "a scalar cannot be unstacked");
  TensorArray filled = *this;
  filled.element_shape_ = ops::Ints(rows.shape().begin() + 1, rows.shape().end());
  filled.flow_ = list_op("TensorListFromTensor"_op, {}, {rows, spelled(filled.element_shape_)});
  return filled;
}

Tensor TensorArray::read(const Value& index) const {
  expect_item_rank(element_shape_);
  return list_op("TensorListGetItem"_op, {{"element_dtype", dtype_}},
                 {flow_, eager::int32_scalar(index), spelled(element_shape_)}, element_shape_);
}

Tensor TensorArray::stack() const {
  // The op refuses this, and so does a traced function in TensorFlow.
  if (!eager::is_tracing() && !has_every_size(element_shape_) && to_int(size()) == 0)
    return Tensor::zeros(dtype_, {0});
  expect_item_rank(element_shape_);
  return list_op("TensorListStack"_op, {{"element_dtype", dtype_}},
                 {flow_, spelled(element_shape_)});
}

Tensor TensorArray::size() const { return list_op("TensorListLength"_op, {}, {flow_}); }

TensorArray TensorArray::with_flow(Tensor flow) const {
  TensorArray other = *this;
  other.flow_ = std::move(flow);
  return other;
}

TensorArray TensorArray::joined(const TensorArray& other) const {
  if (other.dtype_ != dtype_) {
    fail(ErrorCode::kBadType, "expected a TensorArray of {}, found one of {}", dtype_,
         other.dtype_);
  }
  TensorArray either = *this;
  either.element_shape_ = common_shape(element_shape_, other.element_shape_);
  return either;
}

}  // namespace fuseline

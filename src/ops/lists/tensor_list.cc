#include "ops/lists/tensor_list.h"

#include <algorithm>
#include <memory>

#include "core/most_axes.h"
#include "core/tensor_values.h"

namespace fuseline::ops {
namespace {

bool is_fully_known(const PartialShape& shape) {
  return shape && std::none_of(shape->begin(), shape->end(), [](auto size) { return size < 0; });
}

// Objects have no bytes to lay side by side, so a vector of them is a list with a shape.
Tensor vector_of_objects(std::span<const Tensor> items) {
  auto list = std::make_unique<TensorList>(DType::kVariant, std::nullopt);
  for (const Tensor& item : items) list->push_back(item);
  return Object::wrap(DType::kVariant, std::move(list), {std::ssize(items)});
}

}  // namespace

TensorList& TensorList::emit(Call& call, TensorList list) {
  call.output() = wrap(DType::kVariant, std::make_unique<TensorList>(std::move(list)));
  return unwrap<TensorList>(call.output());
}

TensorList& TensorList::edit(Call& call) {
  Tensor handle = call.take(0);
  auto& list = unwrap<TensorList>(handle);
  if (!handle.is_exclusive()) return emit(call, list);
  call.output() = std::move(handle);
  return list;
}

void TensorList::expect_dtype(DType dtype) const {
  FL_CHECK(dtype == dtype_, "expected {} items for this list, found {}", dtype_, dtype);
}

void TensorList::expect_index(std::int64_t index) const {
  FL_CHECK(index >= 0 && index < size(), "index {} is outside a list of {} items", index, size());
}

void TensorList::resize(std::int64_t size) {
  FL_CHECK(size >= 0, "expected a list length of at least 0, found {}", size);
  if (size > kMostItems) {
    fail(ErrorCode::kResourceExhausted, "a list holds at most {} items, but {} were asked for",
         kMostItems, size);
  }
  items_.resize(size);
}

void TensorList::set(std::int64_t index, Tensor item) {
  expect_index(index);
  expect_dtype(item.dtype());
  FL_CHECK(is_compatible(item_shape_, item.shape()), "expected a list item of shape {}, found {}",
           fuseline::to_string(item_shape_), item.shape());
  if (dtype_ == DType::kVariant) {
    const int inner = unwrap<Variant>(item).depth();
    if (inner >= kMostDepth) {
      fail(ErrorCode::kResourceExhausted, "lists lie at most {} deep inside each other",
           kMostDepth);
    }
    depth_ = std::max(depth_, inner + 1);
  }
  items_[index] = std::move(item);
}

void TensorList::push_back(Tensor item) {
  FL_CHECK(capacity_ < 0 || size() < capacity_, "the list is full, at {} items", capacity_);
  resize(size() + 1);
  set(size() - 1, std::move(item));
}

Tensor TensorList::get(Context& context, std::int64_t index, const PartialShape& hint) const {
  expect_index(index);
  if (items_[index].defined()) return items_[index];
  return context.zeros(dtype_, common_shape(items_, hint));
}

Tensor TensorList::stack(Context& context, std::span<const Tensor> items,
                         const PartialShape& hint) const {
  if (dtype_ == DType::kVariant) return vector_of_objects(items);
  const Shape item_shape = common_shape(items, hint);
  Shape shape = item_shape;
  shape.insert(0, static_cast<std::int64_t>(items.size()));
  const bool has_gaps =
      std::any_of(items.begin(), items.end(), [](const Tensor& item) { return !item.defined(); });
  Tensor result = has_gaps ? context.zeros(dtype_, shape) : context.allocate(dtype_, shape);
  const std::size_t item_bytes = item_shape.element_count() * size_of(dtype_);
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (!items[i].defined()) continue;
    FL_CHECK(items[i].shape() == item_shape, "expected every list item to have shape {}, found {}",
             item_shape, items[i].shape());
    std::copy_n(items[i].bytes(), item_bytes, result.mutable_bytes() + i * item_bytes);
  }
  return result;
}

Shape TensorList::common_shape(std::span<const Tensor> items, const PartialShape& hint) const {
  const PartialShape declared = merge_item_shapes(item_shape_, hint);
  if (is_fully_known(declared)) return Shape(*declared);
  for (const std::span<const Tensor> candidates : {items, this->items()}) {
    for (const Tensor& item : candidates) {
      if (!item.defined()) continue;
      FL_CHECK(is_compatible(declared, item.shape()), "expected a list item of shape {}, found {}",
               fuseline::to_string(declared), item.shape());
      return item.shape();
    }
  }
  fail(ErrorCode::kInvalidArgument,
       "nothing was written to the list, so its item shape must be fully known, but it is {}",
       fuseline::to_string(declared));
}

PartialShape read_item_shape(const Tensor& spelled) {
  FL_CHECK(spelled.size() <= kMostAxes, "expected at most {} sizes in element_shape, found {}",
           kMostAxes, spelled.size());
  std::vector<std::int64_t> sizes = to_ints(spelled);
  if (spelled.rank() == 0 && sizes[0] == -1) return std::nullopt;
  FL_CHECK(spelled.rank() == 1 &&
               std::all_of(sizes.begin(), sizes.end(), [](auto size) { return size >= -1; }),
           "expected element_shape to be -1 or a vector of sizes, found {}", spelled);
  return sizes;
}

PartialShape merge_item_shapes(const PartialShape& a, const PartialShape& b) {
  if (!a || !b) return a ? a : b;
  std::vector<std::int64_t> sizes = *a;
  bool agree = a->size() == b->size();
  for (std::size_t axis = 0; agree && axis < sizes.size(); ++axis) {
    if (sizes[axis] < 0) sizes[axis] = (*b)[axis];
    agree = (*b)[axis] < 0 || (*b)[axis] == sizes[axis];
  }
  FL_CHECK(agree, "expected list items of shape {}, found {}", fuseline::to_string(a),
           fuseline::to_string(b));
  return sizes;
}

Tensor row_of(const Tensor& tensor, std::int64_t index) {
  if (tensor.dtype() == DType::kVariant) {
    // A reshape can give any list the shape of a vector of objects.
    const TensorList& list = TensorList::in(tensor);
    list.expect_dtype(DType::kVariant);
    list.expect_index(index);
    FL_CHECK(list.items()[index].defined(), "list item {} was never written", index);
    return list.items()[index];
  }
  Shape shape = tensor.shape().slice(1, tensor.rank());
  const std::int64_t offset = index * shape.element_count();
  return tensor.view(offset, std::move(shape));
}

}  // namespace fuseline::ops

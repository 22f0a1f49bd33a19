#include "core/traced_value.h"

#include <algorithm>
#include <utility>

#include "core/storage.h"

namespace fuseline {

Tensor TracedValue::wrap(DType dtype, const Shape& shape, std::unique_ptr<TracedValue> value) {
  const bool is_known = std::ranges::none_of(shape, [](std::int64_t size) { return size < 0; });
  const std::int64_t count = is_known ? shape.element_count() : -1;
  TracedValue* held = value.get();
  std::shared_ptr<const void> owner = std::move(value);
  detail::Storage* storage = detail::allocate_storage(0);
  storage->writable = false;
  storage->owner = std::move(owner);
  Tensor traced(dtype, shape, count, held, storage);
  traced.is_traced_ = true;
  return traced;
}

const TracedValue* TracedValue::of(const Tensor& tensor) {
  return tensor.is_traced_ ? static_cast<const TracedValue*>(tensor.data_) : nullptr;
}

bool TracedValue::needs_snapshot(const Tensor& tensor) {
  return size_of(tensor.dtype_) != 0 && (tensor.storage_ == nullptr || !tensor.storage_->writable);
}

}  // namespace fuseline

#include "core/object.h"

#include <utility>

#include "core/check.h"
#include "core/storage.h"

namespace fuseline {

Tensor Object::wrap(DType dtype, std::unique_ptr<Object> object, const Shape& shape) {
  Object* held = object.get();
  std::shared_ptr<const void> owner = std::move(object);
  detail::Storage* storage = detail::allocate_storage(0);
  storage->owner = std::move(owner);
  return {dtype, shape, shape.element_count(), held, storage};
}

Object* Object::held_by(const Tensor& handle) {
  if (handle.is_traced()) handle.refuse_traced();
  const bool holds_one = handle.dtype() == DType::kVariant || handle.dtype() == DType::kResource;
  return holds_one ? static_cast<Object*>(handle.data_) : nullptr;
}

void Object::refuse(const Tensor& handle, std::string_view wanted) {
  fail(ErrorCode::kInvalidArgument, "expected {}, found {}{}", wanted, handle.dtype(),
       handle.shape());
}

}  // namespace fuseline

#include "fuseline/tensor.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "core/check.h"
#include "core/storage.h"

namespace fuseline {
namespace {

std::size_t checked_byte_size(DType dtype, const Shape& shape, std::int64_t count) {
  const std::size_t each = size_of(dtype);
  FL_CHECK(each != 0, "a tensor of {} cannot hold elements", dtype);
  if (count > std::numeric_limits<std::int64_t>::max() / 32) {
    fail(ErrorCode::kResourceExhausted, "a tensor of shape {} does not fit in memory", shape);
  }
  return static_cast<std::size_t>(count) * each;
}

}  // namespace

Tensor::Tensor(DType dtype, Shape shape, std::int64_t size, void* data, detail::Storage* storage)
    : shape_(std::move(shape)), size_(size), data_(data), storage_(storage), dtype_(dtype) {}

Tensor::Tensor(const Tensor& other)
    : shape_(other.shape_),
      size_(other.size_),
      data_(other.data_),
      storage_(other.storage_),
      dtype_(other.dtype_),
      is_traced_(other.is_traced_) {
  if (storage_ != nullptr) detail::retain(storage_);
}

Tensor::Tensor(Tensor&& other) noexcept
    : shape_(std::move(other.shape_)),
      size_(std::exchange(other.size_, 0)),
      data_(std::exchange(other.data_, nullptr)),
      storage_(std::exchange(other.storage_, nullptr)),
      dtype_(std::exchange(other.dtype_, DType::kInvalid)),
      is_traced_(std::exchange(other.is_traced_, false)) {}

Tensor& Tensor::operator=(const Tensor& other) {
  if (this != &other) *this = Tensor(other);
  return *this;
}

Tensor& Tensor::operator=(Tensor&& other) noexcept {
  if (this == &other) return *this;
  // Released last, as `other` may live inside an object that this tensor holds.
  detail::Storage* old = std::exchange(storage_, std::exchange(other.storage_, nullptr));
  shape_ = std::move(other.shape_);
  size_ = std::exchange(other.size_, 0);
  data_ = std::exchange(other.data_, nullptr);
  dtype_ = std::exchange(other.dtype_, DType::kInvalid);
  is_traced_ = std::exchange(other.is_traced_, false);
  if (old != nullptr) detail::release(old);
  return *this;
}

Tensor Tensor::uninitialized(DType dtype, Shape shape) {
  const std::int64_t count = shape.element_count();
  detail::Storage* storage = detail::allocate_storage(checked_byte_size(dtype, shape, count));
  return {dtype, std::move(shape), count, storage->payload(), storage};
}

Tensor Tensor::zeros(DType dtype, Shape shape) {
  Tensor result = uninitialized(dtype, std::move(shape));
  std::memset(result.data_, 0, result.byte_size());
  return result;
}

Tensor Tensor::copy_of(DType dtype, Shape shape, const void* elements, std::size_t count) {
  FL_CHECK(shape.element_count() == static_cast<std::int64_t>(count),
           "the shape {} takes {} elements, but {} were given", shape, shape.element_count(),
           count);
  const std::size_t bytes = checked_byte_size(dtype, shape, static_cast<std::int64_t>(count));
  const std::span strings(static_cast<const std::string_view*>(elements),
                          dtype == DType::kString ? count : 0);
  std::size_t text_bytes = 0;
  for (const std::string_view text : strings) text_bytes += text.size();

  // The text of strings lies behind their views, in the same block.
  detail::Storage* storage = detail::allocate_storage(bytes + text_bytes);
  if (bytes != 0) std::memcpy(storage->payload(), elements, bytes);
  auto* views = reinterpret_cast<std::string_view*>(storage->payload());
  auto* next = reinterpret_cast<char*>(storage->payload() + bytes);
  for (const std::string_view text : strings) {
    *views++ = {next, text.size()};
    next += text.copy(next, text.size());
  }
  return {dtype, std::move(shape), static_cast<std::int64_t>(count), storage->payload(), storage};
}

Tensor Tensor::borrow(DType dtype, Shape shape, const void* elements,
                      std::shared_ptr<const void> owner) {
  const std::int64_t count = shape.element_count();
  checked_byte_size(dtype, shape, count);
  detail::Storage* storage = nullptr;
  if (owner) {
    storage = detail::allocate_storage(0);
    storage->writable = false;
    storage->owner = std::move(owner);
  }
  return {dtype, std::move(shape), count, const_cast<void*>(elements), storage};
}

Tensor Tensor::reshaped(Shape shape) const& { return Tensor(*this).reshaped(std::move(shape)); }

Tensor Tensor::reshaped(Shape shape) && {
  if (is_traced_) refuse_traced();
  FL_CHECK(shape.element_count() == size_, "cannot reshape {} ({} elements) to {} ({} elements)",
           shape_, size_, shape, shape.element_count());
  shape_ = std::move(shape);
  return std::move(*this);
}

Tensor Tensor::view(std::int64_t offset, Shape shape) const {
  if (is_traced_) refuse_traced();
  const std::int64_t count = shape.element_count();
  FL_CHECK(offset >= 0 && (count == 0 || offset <= size_ - count),
           "a view of {} elements at {} lies outside a tensor of {}", count, offset, size_);
  if (storage_ != nullptr) detail::retain(storage_);
  std::byte* start = static_cast<std::byte*>(data_) + (count == 0 ? 0 : offset * size_of(dtype_));
  return {dtype_, std::move(shape), count, start, storage_};
}

Tensor Tensor::clone() const {
  if (size_of(dtype_) == 0 || is_traced_) return *this;
  return copy_of(dtype_, shape_, data_, static_cast<std::size_t>(size_));
}

bool Tensor::is_exclusive() const {
  return storage_ != nullptr && storage_->writable &&
         storage_->references.load(std::memory_order_acquire) == 1;
}

void Tensor::refuse_traced() const {
  fail(ErrorCode::kBadType,
       "a traced tensor has no elements until its function runs: compute with Fuseline's "
       "functions, and branch or loop on it with fuseline.cond, fuseline.while_loop or "
       "fuseline.where");
}

void Tensor::refuse_unknown_size() const {
  fail(ErrorCode::kBadType,
       "a size of a traced tensor of shape {} is not known until its function runs: "
       "fuseline.shape gives it as a tensor",
       to_string(PartialShape(std::in_place, shape_.begin(), shape_.end())));
}

void Tensor::refuse_data(DType wanted) const {
  if (is_traced_) refuse_traced();
  fail(ErrorCode::kInvalidArgument, "expected a tensor of {}, found one of {}", wanted, dtype_);
}

void Tensor::refuse_item() const {
  if (is_traced_) refuse_traced();
  fail(ErrorCode::kInvalidArgument, "expected one element, found the shape {}", shape_);
}

}  // namespace fuseline

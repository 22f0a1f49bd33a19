#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fuseline/dtype.h"
#include "fuseline/error.h"
#include "fuseline/shape.h"

namespace fuseline {

namespace detail {
struct Storage;
void retain(Storage* storage) noexcept;
void release(Storage* storage) noexcept;
}  // namespace detail

// A dense, row-major array. A Tensor is a cheap handle: copies share their elements, which nobody
// may change once they are shared.
//
// While a function is traced (fuseline/function.h), a Tensor may stand for a value that exists only
// when the function runs. It has a dtype and a shape, with -1 for each size that is not known yet.
// Whatever needs its elements, or such a size as a number, throws kBadType.
class Tensor {
 public:
  // A handle to nothing, for which defined() is false.
  Tensor() = default;

  // Elements to be filled through mutable_data(), aligned to 64 bytes.
  static Tensor uninitialized(DType dtype, Shape shape);
  // Zeros, false or empty strings.
  static Tensor zeros(DType dtype, Shape shape);

  // These copy their elements, the text of strings included.
  static Tensor copy_of(DType dtype, Shape shape, const void* elements, std::size_t count);
  template <Element T>
  static Tensor scalar(T value) {
    return copy_of(kDTypeOf<T>, {}, &value, 1);
  }
  template <Element T>
  static Tensor from(std::span<const T> values, Shape shape) {
    return copy_of(kDTypeOf<T>, std::move(shape), values.data(), values.size());
  }
  template <Element T>
  static Tensor from(std::initializer_list<T> values, Shape shape) {
    return copy_of(kDTypeOf<T>, std::move(shape), values.begin(), values.size());
  }
  template <Element T>
  static Tensor vector(std::span<const T> values) {
    return from<T>(values, {static_cast<std::int64_t>(values.size())});
  }
  template <Element T>
  static Tensor vector(std::initializer_list<T> values) {
    return from<T>(values, {static_cast<std::int64_t>(values.size())});
  }

  // Wraps memory without copying it, and never writes to it. `owner` is kept as long as the
  // memory is in use; without one, the caller keeps the memory alive.
  static Tensor borrow(DType dtype, Shape shape, const void* elements,
                       std::shared_ptr<const void> owner = nullptr);

  Tensor(const Tensor& other);
  Tensor(Tensor&& other) noexcept;
  Tensor& operator=(const Tensor& other);
  Tensor& operator=(Tensor&& other) noexcept;
  ~Tensor() {
    if (storage_ != nullptr) detail::release(storage_);
  }

  bool defined() const { return dtype_ != DType::kInvalid; }
  bool is_traced() const { return is_traced_; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return shape_.rank(); }
  std::int64_t dim(int axis) const { return known(shape_[axis]); }
  std::int64_t size() const { return known(size_); }
  std::size_t byte_size() const { return static_cast<std::size_t>(size()) * size_of(dtype_); }

  // The elements. Throws unless T is the tensor's element type.
  template <Element T>
  std::span<const T> data() const {
    if (dtype_ != kDTypeOf<T> || is_traced_) refuse_data(kDTypeOf<T>);
    return {static_cast<const T*>(data_), static_cast<std::size_t>(size_)};
  }
  // For filling a tensor that is new or exclusive.
  template <Element T>
  std::span<T> mutable_data() {
    if (dtype_ != kDTypeOf<T> || is_traced_) refuse_data(kDTypeOf<T>);
    return {static_cast<T*>(data_), static_cast<std::size_t>(size_)};
  }
  // The only element. Throws unless there is exactly one.
  template <Element T>
  T item() const {
    if (size_ != 1) refuse_item();
    return data<T>()[0];
  }
  // The elements, whatever their type. Those of strings are views, and not text.
  const std::byte* bytes() const {
    if (is_traced_) refuse_traced();
    return static_cast<const std::byte*>(data_);
  }
  std::byte* mutable_bytes() {
    if (is_traced_) refuse_traced();
    return static_cast<std::byte*>(data_);
  }

  // The same elements under another shape of the same size.
  Tensor reshaped(Shape shape) const&;
  Tensor reshaped(Shape shape) &&;
  // The run of elements that starts at flat position `offset`, without a copy.
  Tensor view(std::int64_t offset, Shape shape) const;
  // A copy that shares nothing, not even the text of strings.
  Tensor clone() const;

  // Whether this is the only handle to memory that Fuseline owns, so that writing is safe.
  bool is_exclusive() const;

 private:
  friend class Object;
  friend struct ElementSummary;
  friend class TracedValue;

  Tensor(DType dtype, Shape shape, std::int64_t size, void* data, detail::Storage* storage);

  std::int64_t known(std::int64_t size) const {
    if (size < 0) refuse_unknown_size();
    return size;
  }

  [[noreturn]] void refuse_data(DType wanted) const;
  [[noreturn]] void refuse_traced() const;
  [[noreturn]] void refuse_unknown_size() const;
  [[noreturn]] void refuse_item() const;

  Shape shape_;
  std::int64_t size_ = 0;
  void* data_ = nullptr;
  detail::Storage* storage_ = nullptr;
  DType dtype_ = DType::kInvalid;
  bool is_traced_ = false;
};

// For example "float32[2,2]{1, 2, 3, 4}". Elements past `most` are left out.
std::string to_string(const Tensor& tensor, std::int64_t most = 32);

}  // namespace fuseline

#pragma once

#include <memory>

#include "fuseline/tensor.h"

namespace fuseline {

// What a kVariant or kResource tensor holds: a tensor list, a lookup table.
// Tensor::is_exclusive() tells whether the object may be changed in place.
class Object {
 public:
  Object() = default;
  Object(const Object&) = default;
  Object(Object&&) = default;
  Object& operator=(const Object&) = default;
  Object& operator=(Object&&) = default;
  virtual ~Object() = default;

  // A `shape` is for an object that stands for several, such as the rows of a ragged tensor.
  static Tensor wrap(DType dtype, std::unique_ptr<Object> object, const Shape& shape = {});

  // The object in `handle`, or null unless it is a T.
  template <typename T>
  static T* find(const Tensor& handle) {
    return dynamic_cast<T*>(held_by(handle));
  }
  // The same, but throws unless it is a T; T::kName describes one for the message.
  template <typename T>
  static T& unwrap(const Tensor& handle) {
    T* object = find<T>(handle);
    if (object == nullptr) refuse(handle, T::kName);
    return *object;
  }

 private:
  static Object* held_by(const Tensor& handle);
  [[noreturn]] static void refuse(const Tensor& handle, std::string_view wanted);
};

}  // namespace fuseline

#pragma once

#include <cstdint>
#include <string_view>

#include "base/file.h"
#include "fuseline/tensor.h"

// TensorFlow's DataType, TensorShapeProto and TensorProto.
namespace fuseline {

struct SavedDType {
  std::int64_t code = 0;
  DType dtype = DType::kInvalid;
  std::uint32_t values_field = 0;  // Of a TensorProto that lists its elements.
};

SavedDType saved_dtype(DType dtype);

// kInvalid for a type that Fuseline lacks. A reference has the type of what it refers to.
DType find_dtype(std::int64_t code);
// The same, but throws kUnimplemented.
DType read_dtype(std::int64_t code);

PartialShape read_partial_shape(std::string_view message);
// Throws unless every size is given.
Shape read_shape(std::string_view message);

Tensor read_tensor(std::string_view message);
// The same, but a large tensor's elements are moved out of `file`, where `message` lies.
Tensor take_tensor(std::string_view message, FileContents& file);

// Of a TensorProto.
Shape stored_shape(std::string_view message);

}  // namespace fuseline

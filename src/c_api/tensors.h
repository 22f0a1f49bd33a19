#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fuseline/c_api.h"
#include "fuseline/extension.h"
#include "fuseline/model.h"

// A view, which lasts no longer than what it was made from.
struct fuseline_tensor {
  explicit fuseline_tensor(const fuseline::Tensor& tensor)
      : dtype(tensor.dtype()), rank(tensor.rank()), shape(tensor.shape().begin()), value(&tensor) {}
  fuseline_tensor(fuseline::DType dtype, const fuseline::PartialShape& shape,
                  const fuseline::Tensor& value);

  fuseline::DType dtype;
  std::int32_t rank;
  const std::int64_t* shape;
  const fuseline::Tensor* value;  // Null if the elements are unknown.
};

struct fuseline_tensors {
  struct Entry {
    const std::string* name;
    fuseline_tensor tensor;
  };

  explicit fuseline_tensors(fuseline::TensorMap tensors);
  // A description, which points into `specs`.
  explicit fuseline_tensors(const std::vector<fuseline::TensorSpec>& specs);
  fuseline_tensors(const fuseline_tensors&) = delete;
  fuseline_tensors& operator=(const fuseline_tensors&) = delete;
  ~fuseline_tensors() = default;

  void set(const char* name, fuseline::Tensor tensor);

  fuseline::TensorMap map;
  std::vector<Entry> entries;  // Sorted by name.
};

namespace fuseline::c_api {

// An empty array may lie nowhere, but Rust and Go make no slice of a null pointer.
void* somewhere(const void* elements);

// Both throw for what no tensor can have.
DType dtype_numbered(std::int32_t number);
std::span<const std::int64_t> sizes_at(const std::int64_t* shape, std::int32_t rank);

}  // namespace fuseline::c_api

#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "records/arrow/c_interface.h"

// What the metadata of an Arrow type says about the meaning of its storage.
namespace fuseline::records {

// Empty for a plain type.
std::string_view extension_name(const ArrowSchema& type);

struct TensorAxis {
  std::int64_t size;
  std::int64_t stride;  // In items of the storage.
};

// The axes of an "arrow.fixed_shape_tensor" of so many items, in their logical order.
std::vector<TensorAxis> tensor_axes(const ArrowSchema& type, std::int64_t items);

}  // namespace fuseline::records

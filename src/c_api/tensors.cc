#include "c_api/tensors.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <string_view>

#include "base/tensor_proto.h"
#include "c_api/errors.h"
#include "core/most_axes.h"

using fuseline::DType;
using fuseline::Shape;
using fuseline::Tensor;
using fuseline::c_api::guarded;
using fuseline::c_api::hand_over;
using fuseline::c_api::required;

namespace fuseline::c_api {
namespace {

std::string_view name_of_entry(const fuseline_tensors::Entry& entry) { return *entry.name; }

// Stores what `make` gives for the shape, and names the tensor in any error.
template <typename Make>
fuseline_error* set_tensor(fuseline_tensors* tensors, const char* name, const std::int64_t* shape,
                           std::int32_t rank, const Make& make) {
  return guarded([&] {
    required(tensors, "tensors");
    required(name, "name");
    try {
      tensors->set(name, make(Shape(sizes_at(shape, rank))));
    } catch (const Error& error) {
      fail(error.code(), "tensor '{}': {}", name, error.what());
    }
  });
}

void check_string_count(const Shape& sizes, std::size_t count) {
  FL_CHECK(std::cmp_equal(count, sizes.element_count()),
           "the shape {} takes {} strings, but {} were given", sizes, sizes.element_count(), count);
}

}  // namespace

void* somewhere(const void* elements) {
  static constexpr std::max_align_t kNothing{};
  return const_cast<void*>(elements != nullptr ? elements : &kNothing);
}

DType dtype_numbered(std::int32_t number) {
  const DType dtype = find_dtype(number);
  FL_CHECK(is_numeric(dtype) || dtype == DType::kBool,
           "expected the dtype of a number or a bool, such as FUSELINE_FLOAT32, found {}", number);
  return dtype;
}

std::span<const std::int64_t> sizes_at(const std::int64_t* shape, std::int32_t rank) {
  FL_CHECK(rank >= 0 && rank <= kMostAxes, "expected a rank from 0 to {}, found {}", kMostAxes,
           rank);
  if (rank > 0) required(shape, "shape");
  return {shape, static_cast<std::size_t>(rank)};
}

}  // namespace fuseline::c_api

fuseline_tensor::fuseline_tensor(DType dtype, const fuseline::PartialShape& shape,
                                 const Tensor& value)
    : dtype(dtype),
      rank(shape ? static_cast<std::int32_t>(shape->size()) : -1),
      shape(shape ? shape->data() : nullptr),
      value(value.defined() ? &value : nullptr) {}

fuseline_tensors::fuseline_tensors(fuseline::TensorMap tensors) : map(std::move(tensors)) {
  entries.reserve(map.size());
  for (const auto& [name, tensor] : map) entries.push_back({&name, fuseline_tensor(tensor)});
}

fuseline_tensors::fuseline_tensors(const std::vector<fuseline::TensorSpec>& specs) {
  for (const fuseline::TensorSpec& spec : specs) {
    entries.push_back({&spec.key, {spec.dtype, spec.shape, Tensor()}});
  }
  std::ranges::sort(entries, {}, fuseline::c_api::name_of_entry);
}

void fuseline_tensors::set(const char* name, Tensor tensor) {
  entries.reserve(std::bit_ceil(entries.size() + 1));  // So that no failure parts it from the map.
  const auto [stored, is_new] = map.insert_or_assign(name, std::move(tensor));
  const Entry entry{&stored->first, fuseline_tensor(stored->second)};
  const auto place = std::ranges::lower_bound(entries, name, {}, fuseline::c_api::name_of_entry);
  if (is_new) {
    entries.insert(place, entry);
  } else {
    *place = entry;
  }
}

int32_t fuseline_tensor_dtype(const fuseline_tensor* tensor) {
  return tensor != nullptr ? static_cast<int32_t>(fuseline::saved_dtype(tensor->dtype).code) : 0;
}

int32_t fuseline_tensor_rank(const fuseline_tensor* tensor) {
  return tensor != nullptr ? tensor->rank : 0;
}

const int64_t* fuseline_tensor_shape(const fuseline_tensor* tensor) {
  if (tensor == nullptr || tensor->rank < 0) return nullptr;
  return static_cast<const int64_t*>(fuseline::c_api::somewhere(tensor->shape));
}

int64_t fuseline_tensor_element_count(const fuseline_tensor* tensor) {
  if (tensor == nullptr) return 0;
  if (tensor->value != nullptr) return tensor->value->size();
  if (tensor->rank < 0) return -1;
  std::int64_t count = 1;
  for (const std::int64_t size : std::span(tensor->shape, tensor->rank)) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count)) return -1;
  }
  return count;
}

const void* fuseline_tensor_data(const fuseline_tensor* tensor) {
  if (tensor == nullptr || tensor->value == nullptr || tensor->dtype == DType::kString) {
    return nullptr;
  }
  return fuseline::c_api::somewhere(tensor->value->bytes());
}

const char* fuseline_tensor_string(const fuseline_tensor* tensor, int64_t index, size_t* length) {
  if (length == nullptr) return nullptr;
  *length = 0;
  if (tensor == nullptr || tensor->value == nullptr || tensor->dtype != DType::kString ||
      index < 0 || index >= tensor->value->size()) {
    return nullptr;
  }
  const std::string_view text = tensor->value->data<std::string_view>()[index];
  *length = text.size();
  return text.empty() ? "" : text.data();
}

fuseline_error* fuseline_tensors_new(fuseline_tensors** tensors) {
  return hand_over(tensors, [] { return fuseline::TensorMap(); });
}

void fuseline_tensors_free(fuseline_tensors* tensors) { delete tensors; }

fuseline_error* fuseline_tensors_set(fuseline_tensors* tensors, const char* name, int32_t dtype,
                                     const int64_t* shape, int32_t rank, const void* data,
                                     size_t byte_count) {
  return fuseline::c_api::set_tensor(tensors, name, shape, rank, [&](const Shape& sizes) {
    FL_CHECK(dtype != FUSELINE_STRING, "strings are set with fuseline_tensors_set_strings()");
    const DType type = fuseline::c_api::dtype_numbered(dtype);
    const std::size_t count = byte_count / size_of(type);
    FL_CHECK(byte_count % size_of(type) == 0 && std::cmp_equal(count, sizes.element_count()),
             "the shape {} takes {} elements of {}, but {} bytes were given", sizes,
             sizes.element_count(), type, byte_count);
    if (count > 0) required(data, "data");
    const std::span flags(static_cast<const std::uint8_t*>(data), type == DType::kBool ? count : 0);
    FL_CHECK(std::ranges::all_of(flags, [](std::uint8_t flag) { return flag <= 1; }),
             "a bool must be 0 or 1");
    return Tensor::copy_of(type, sizes, data, count);
  });
}

fuseline_error* fuseline_tensors_set_strings(fuseline_tensors* tensors, const char* name,
                                             const int64_t* shape, int32_t rank,
                                             const char* const* strings, const size_t* lengths,
                                             size_t count) {
  return fuseline::c_api::set_tensor(tensors, name, shape, rank, [&](const Shape& sizes) {
    fuseline::c_api::check_string_count(sizes, count);
    if (count > 0) required(strings, "strings");
    std::vector<std::string_view> views(count);
    for (std::size_t i = 0; i < count; ++i) {
      if (lengths != nullptr && lengths[i] == 0) continue;
      FL_CHECK(strings[i] != nullptr, "string {} is NULL", i);
      views[i] = lengths != nullptr ? std::string_view(strings[i], lengths[i]) : strings[i];
    }
    return Tensor::from<std::string_view>(views, sizes);
  });
}

fuseline_error* fuseline_tensors_set_joined_strings(fuseline_tensors* tensors, const char* name,
                                                    const int64_t* shape, int32_t rank,
                                                    const void* bytes, size_t byte_count,
                                                    const size_t* lengths, size_t count) {
  return fuseline::c_api::set_tensor(tensors, name, shape, rank, [&](const Shape& sizes) {
    fuseline::c_api::check_string_count(sizes, count);
    if (count > 0) required(lengths, "lengths");
    if (byte_count > 0) required(bytes, "bytes");
    std::string_view rest(static_cast<const char*>(bytes), byte_count);
    std::vector<std::string_view> views(count);
    for (std::size_t i = 0; i < count; ++i) {
      FL_CHECK(lengths[i] <= rest.size(), "string {} ends past the {} bytes that were given", i,
               byte_count);
      views[i] = rest.substr(0, lengths[i]);
      rest.remove_prefix(lengths[i]);
    }
    FL_CHECK(rest.empty(), "the strings take {} bytes, but {} were given", byte_count - rest.size(),
             byte_count);
    return Tensor::from<std::string_view>(views, sizes);
  });
}

size_t fuseline_tensors_count(const fuseline_tensors* tensors) {
  return tensors != nullptr ? tensors->entries.size() : 0;
}

const char* fuseline_tensors_name(const fuseline_tensors* tensors, size_t index) {
  return index < fuseline_tensors_count(tensors) ? tensors->entries[index].name->c_str() : nullptr;
}

const fuseline_tensor* fuseline_tensors_find(const fuseline_tensors* tensors, const char* name) {
  if (tensors == nullptr || name == nullptr) return nullptr;
  const auto found =
      std::ranges::lower_bound(tensors->entries, name, {}, fuseline::c_api::name_of_entry);
  return found != tensors->entries.end() && *found->name == name ? &found->tensor : nullptr;
}

#include "records/arrow/extension_types.h"

#include <simdjson.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/check.h"
#include "core/tensor_values.h"
#include "records/json_tensor.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

// Metadata is a count of pairs, and then each key and value after its size.
std::string_view metadata_value(const ArrowSchema& type, std::string_view key) {
  const char* next = type.metadata;
  const auto take_size = [&] {
    std::int32_t size = 0;
    std::memcpy(&size, next, sizeof(size));
    next += sizeof(size);
    return size;
  };
  const auto take_text = [&] {
    const std::int32_t size = take_size();
    next += size;
    return std::string_view(next - size, size);
  };
  for (std::int32_t pairs = next != nullptr ? take_size() : 0; pairs > 0; --pairs) {
    const std::string_view found = take_text();
    const std::string_view value = take_text();
    if (found == key) return value;
  }
  return {};
}

// None if the object lacks the key, or has null there.
std::vector<std::int64_t> integers_under(std::string_view key, std::string_view object) {
  const simdjson::padded_string text(object);
  simdjson::ondemand::parser parser;
  simdjson::ondemand::document document;
  simdjson::ondemand::value list;
  if (parser.iterate(text).get(document) != simdjson::SUCCESS ||
      document[key].get(list) != simdjson::SUCCESS || token_of(list) == "null") {
    return {};
  }
  try {
    const TensorSpec integers{.dtype = DType::kInt64};
    return to_ints(JsonTensorReader(integers).read(list));
  } catch (const simdjson::simdjson_error& error) {
    fail(ErrorCode::kInvalidArgument, "a tensor's type is malformed: {}", cause_of(error));
  }
}

}  // namespace

std::string_view extension_name(const ArrowSchema& type) {
  return metadata_value(type, "ARROW:extension:name");
}

std::vector<TensorAxis> tensor_axes(const ArrowSchema& type, std::int64_t items) {
  constexpr std::size_t kMostTensorAxes = 32;
  const std::string_view about = metadata_value(type, "ARROW:extension:metadata");
  const std::vector<std::int64_t> sizes = integers_under("shape", about);
  std::vector<std::int64_t> stored(sizes.size());
  std::iota(stored.begin(), stored.end(), 0);
  std::vector<std::int64_t> order = integers_under("permutation", about);
  if (order.empty()) order = stored;
  const Shape shape(sizes);
  FL_CHECK(sizes.size() <= kMostTensorAxes && shape.element_count() == items &&
               std::ranges::is_permutation(order, stored),
           "expected the shape and permutation of a tensor of {} values, found {}", items,
           excerpt(about));
  std::vector<TensorAxis> axes;
  axes.reserve(order.size());
  for (const std::int64_t axis : order)
    axes.push_back({sizes[axis], shape.slice(axis + 1, shape.rank()).element_count()});
  return axes;
}

}  // namespace fuseline::records

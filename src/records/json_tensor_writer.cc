#include "records/json_tensor_writer.h"

#include <absl/strings/escaping.h>

#include "base/utf8.h"
#include "core/visit.h"
#include "records/empty_shapes.h"

namespace fuseline::records {
namespace {

void write_bytes(JsonWriter& json, std::string_view bytes, const JsonStyle& style) {
  if (!style.always_base64 && is_utf8(bytes)) return json.string(bytes);
  json.object([&] { json.key("b64").string(absl::Base64Escape({bytes.data(), bytes.size()})); });
}

void write_elements(JsonWriter& json, const Tensor& tensor, std::int64_t first, std::int64_t count,
                    const JsonStyle& style) {
  visit(ElementTypes{}, tensor.dtype(), [&]<typename T>() {
    for (const T element : tensor.data<T>().subspan(first, count)) {
      if constexpr (std::is_same_v<T, std::string_view>) {
        write_bytes(json, element, style);
      } else if constexpr (std::is_same_v<T, bool>) {
        json.boolean(element);
      } else if constexpr (std::is_integral_v<T>) {
        json.integer(element);
      } else {
        json.number(static_cast<Widened<T>>(element), style.digits);
      }
    }
  });
}

}  // namespace

void write_part(JsonWriter& json, const Tensor& tensor, int axis, std::int64_t part,
                const JsonStyle& style) {
  if (axis == tensor.rank()) return write_elements(json, tensor, part, 1, style);
  expect_finite_text(tensor);
  const std::int64_t size = tensor.dim(axis);
  json.array([&] {
    if (size > 0 && axis + 1 == tensor.rank()) {
      return write_elements(json, tensor, part * size, size, style);
    }
    for (std::int64_t i = 0; i < size; ++i)
      write_part(json, tensor, axis + 1, part * size + i, style);
  });
}

std::string json_tensor(const Tensor& tensor) {
  std::string out;
  JsonWriter json(out);
  write_tensor(json, tensor);
  return out;
}

std::string json_object(const TensorMap& tensors) {
  std::string out;
  JsonWriter json(out);
  json.object([&] {
    for (const auto& [key, tensor] : tensors) write_tensor(json.key(key), tensor);
  });
  return out += '\n';
}

}  // namespace fuseline::records

#pragma once

#include <string>

#include "base/json_writer.h"
#include "fuseline/model.h"

// Tensors are written as json_reader.h reads them. A string that is not UTF-8 becomes
// {"b64": "..."}.
namespace fuseline::records {

// Where TensorFlow Serving writes them otherwise.
struct JsonStyle {
  bool always_base64 = false;
  JsonWriter::Digits digits = JsonWriter::Digits::kFewest;
};

// Of the parts of `tensor` that have the axes from `axis` on, the one numbered `part`.
void write_part(JsonWriter& json, const Tensor& tensor, int axis, std::int64_t part,
                const JsonStyle& style = {});
inline void write_tensor(JsonWriter& json, const Tensor& tensor, const JsonStyle& style = {}) {
  write_part(json, tensor, 0, 0, style);
}
std::string json_tensor(const Tensor& tensor);

// One object of named tensors, on one line.
std::string json_object(const TensorMap& tensors);

}  // namespace fuseline::records

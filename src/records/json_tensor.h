#pragma once

#include <simdjson.h>

#include <cstdint>
#include <forward_list>
#include <string>
#include <string_view>
#include <vector>

#include "fuseline/signature.h"

// The values of a JSON document that simdjson is reading. These throw kInvalidArgument for a value
// of the wrong kind, and simdjson's own error for malformed text.
namespace fuseline::records {

// The text of a scalar, or the first character of anything else.
inline std::string_view token_of(simdjson::ondemand::value& value) {
  std::string_view token = value.raw_json_token();
  while (!token.empty() && static_cast<unsigned char>(token.back()) <= ' ') token.remove_suffix(1);
  return token;
}
[[noreturn]] void refuse_token(std::string_view expected, std::string_view token);
std::string_view cause_of(const simdjson::simdjson_error& error);

// Whether it is a number that a double can hold, NaN, or an infinity as Inf or Infinity.
bool is_json_number(std::string_view token);

// Whether it is an object that starts with the key "b64". It stays unread.
bool is_base64(simdjson::ondemand::value& value);

// Reads a scalar or nested lists as the dtype of an input, either whole or row by row. An element
// is what is_json_number() takes, true, false, a string or {"b64": "..."}. A number is rounded
// once, to the dtype, and refused if that would make it infinite.
class JsonTensorReader {
 public:
  // `input` and the document must outlive the reader.
  explicit JsonTensorReader(const TensorSpec& input) : input_(input) {}

  Tensor read(simdjson::ondemand::value value) &&;

  // Rows are stacked along a new first axis.
  void add_row(simdjson::ondemand::value value);
  // A row that is one string.
  void add_row(std::string bytes);
  std::int64_t rows() const { return dims_.rank() == 0 ? 0 : dims_[0]; }
  Tensor finish() &&;

 private:
  void count_row();
  void read_nested(simdjson::ondemand::value value, int depth);
  void read_element(simdjson::ondemand::value& value);
  void add_bytes(std::string bytes);
  void extend_empty_shape();
  Tensor wide_tensor() const;

  const TensorSpec& input_;
  Shape dims_;
  bool has_rank_ = false;
  std::vector<double> floats_;
  std::vector<std::int64_t> integers_;
  std::vector<std::uint8_t> bools_;
  std::vector<std::string_view> strings_;  // In the document, or in bytes_.
  std::forward_list<std::string> bytes_;
};

// Also reads {"shape": [...], "data": [...]}, which can say what lists cannot, such as [0,2].
Tensor read_json_tensor(simdjson::ondemand::value& value, const TensorSpec& input);

}  // namespace fuseline::records

#include "records/json_tensor.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "base/conversion.h"
#include "base/decimal.h"
#include "core/check.h"
#include "core/tensor_values.h"

namespace fuseline::records {
namespace {

namespace json = simdjson::ondemand;

constexpr int kHighestRank = 64;

template <typename T>
T integer_in(std::string_view token, DType dtype) {
  T value = 0;
  const auto [end, error] = std::from_chars(token.begin(), token.end(), value);
  if (error != std::errc() || end != token.end()) {
    refuse_token(fmt::format("an integer that fits {}", dtype), token);
  }
  return value;
}

// JSON is stricter than parse_decimal(): it has no "+1", "01", ".5" or "5.". The words are those
// that TensorFlow Serving reads.
bool keeps_to_json(std::string_view token) {
  if (token.starts_with('-')) token.remove_prefix(1);
  const auto is_digit = [&](std::size_t i) {
    return i < token.size() && token[i] >= '0' && token[i] <= '9';
  };
  std::size_t whole = 0;
  while (is_digit(whole)) ++whole;
  if (whole == 0) return token == "NaN" || token == "Inf" || token == "Infinity";
  if (whole > 1 && token[0] == '0') return false;
  return whole == token.size() || token[whole] != '.' || is_digit(whole + 1);
}

double float_in(std::string_view token, DType dtype) {
  const std::optional<Parsed<double>> number = parse_decimal(token, dtype);
  if (!number || !keeps_to_json(token)) refuse_token("a number", token);
  if (number->overflowed) refuse_token(fmt::format("a number that fits {}", dtype), token);
  return number->value;
}

std::string decode_base64(json::value value) {
  if (!token_of(value).starts_with('"')) refuse_token("text under \"b64\"", token_of(value));
  const std::string_view text = value.get_string();
  const absl::string_view encoded(text.data(), text.size());
  std::string bytes;
  FL_CHECK(absl::Base64Unescape(encoded, &bytes) || absl::WebSafeBase64Unescape(encoded, &bytes),
           "expected base64 under \"b64\", found other text");
  return bytes;
}

std::string read_bytes(json::object object) {
  std::optional<std::string> bytes;
  for (json::field field : object) {
    const std::string_view key = field.unescaped_key();
    if (key != "b64" || bytes) refuse_token("only the key \"b64\"", key);
    bytes = decode_base64(field.value());
  }
  if (!bytes) refuse_token("a string", "{");
  return std::move(*bytes);
}

Tensor read_shaped(json::object object, const TensorSpec& input) {
  std::optional<std::vector<std::int64_t>> shape;
  Tensor data;
  for (json::field field : object) {
    const std::string_view key = field.unescaped_key();
    if (key == "shape") {
      const TensorSpec sizes{.dtype = DType::kInt64};
      const Tensor given = JsonTensorReader(sizes).read(field.value());
      FL_CHECK(given.rank() == 1, "expected a list of sizes under \"shape\"");
      shape = to_ints(given);
    } else if (key == "data") {
      FL_CHECK(!data.defined(), "expected its data once, found it twice");
      data = JsonTensorReader(input).read(field.value());
    } else if (key != "dtype") {
      refuse_token(R"(the keys "shape" and "data")", key);
    }
  }
  FL_CHECK(data.defined(), "expected a tensor, found an object without \"data\"");
  if (!shape) return data;
  FL_CHECK(Shape(*shape).element_count() == data.size(), "the shape {} cannot hold {} elements",
           Shape(*shape), data.size());
  return data.reshaped(Shape(*shape));
}

}  // namespace

void refuse_token(std::string_view expected, std::string_view token) {
  constexpr std::size_t kMostShown = 40;
  if (token == "[") token = "a list";
  if (token == "{") token = "an object";
  fail(ErrorCode::kInvalidArgument, "expected {}, found {}", expected, token.substr(0, kMostShown));
}

std::string_view cause_of(const simdjson::simdjson_error& error) {
  const bool is_punctuation = error.error() == simdjson::TAPE_ERROR;
  return is_punctuation ? "a comma, colon, quote or bracket is missing or extra" : error.what();
}

bool is_json_number(std::string_view token) { return keeps_to_json(token) && parse_double(token); }

// A raw token runs up to the next one, and the document's padding covers the bytes compared.
bool is_base64(json::value& value) {
  constexpr std::string_view kKey = R"("b64")";
  const std::string_view token = value.raw_json_token();
  return token.starts_with('{') && std::string_view(token.end(), kKey.size()) == kKey;
}

Tensor JsonTensorReader::read(json::value value) && {
  read_nested(value, 0);
  return std::move(*this).finish();
}

void JsonTensorReader::count_row() {
  if (dims_.rank() == 0) dims_.push_back(0);
  ++dims_[0];
}

void JsonTensorReader::add_row(json::value value) {
  count_row();
  read_nested(value, 1);
}

void JsonTensorReader::add_row(std::string bytes) {
  count_row();
  if (dims_.rank() > 1) refuse_token("a list, as the ones before it are", "one record");
  has_rank_ = true;
  add_bytes(std::move(bytes));
}

Tensor JsonTensorReader::finish() && {
  extend_empty_shape();
  return fit_tensor(wide_tensor(), input_.dtype);
}

// The first element fixes the rank, and the first list at each depth the size there.
void JsonTensorReader::read_nested(json::value value, int depth) {
  if (!value.raw_json_token().starts_with('[')) {
    if (depth < dims_.rank()) refuse_token("a list, as the ones before it are", token_of(value));
    has_rank_ = true;
    return read_element(value);
  }
  if (depth == dims_.rank()) {
    if (has_rank_) refuse_token("lists nested to one depth", "a deeper one");
    FL_CHECK(depth < kHighestRank, "lists may nest {} deep, but these go deeper", kHighestRank);
    dims_.push_back(-1);
  }
  std::int64_t count = 0;
  for (json::value item : value.get_array()) {
    read_nested(item, depth + 1);
    ++count;
  }
  if (dims_[depth] < 0) dims_[depth] = count;
  FL_CHECK(dims_[depth] == count, "expected lists of one length on axis {}, found {} and {}", depth,
           dims_[depth], count);
}

void JsonTensorReader::read_element(json::value& value) {
  const DType dtype = input_.dtype;
  const std::string_view token = token_of(value);
  if (is_floating(dtype)) return floats_.push_back(float_in(token, dtype));
  if (dtype == DType::kUInt64) {
    integers_.push_back(static_cast<std::int64_t>(integer_in<std::uint64_t>(token, dtype)));
  } else if (is_integer(dtype)) {
    integers_.push_back(integer_in<std::int64_t>(token, dtype));
  } else if (dtype == DType::kBool) {
    if (token != "true" && token != "false") refuse_token("true or false", token);
    bools_.push_back(token == "true" ? 1 : 0);
  } else if (token == "{") {
    add_bytes(read_bytes(value.get_object()));
  } else {
    if (!token.starts_with('"')) refuse_token("a string", token);
    strings_.emplace_back(value.get_string().value());
  }
}

void JsonTensorReader::add_bytes(std::string bytes) {
  strings_.emplace_back(bytes_.emplace_front(std::move(bytes)));
}

// "[]" cannot show the axes inside it, so it stands for no rows of the declared shape.
void JsonTensorReader::extend_empty_shape() {
  if (has_rank_ || !input_.shape) return;
  while (dims_.rank() < std::ssize(*input_.shape)) {
    dims_.push_back(std::max<std::int64_t>((*input_.shape)[dims_.rank()], 0));
  }
}

Tensor JsonTensorReader::wide_tensor() const {
  const DType dtype = input_.dtype;
  if (is_floating(dtype)) return Tensor::from<double>(floats_, dims_);
  if (dtype == DType::kBool) return Tensor::copy_of(dtype, dims_, bools_.data(), bools_.size());
  if (is_integer(dtype)) {
    const DType wide = dtype == DType::kUInt64 ? dtype : DType::kInt64;
    return Tensor::copy_of(wide, dims_, integers_.data(), integers_.size());
  }
  return Tensor::from<std::string_view>(strings_, dims_);
}

Tensor read_json_tensor(json::value& value, const TensorSpec& input) {
  if (token_of(value) == "{" && !is_base64(value)) return read_shaped(value.get_object(), input);
  return JsonTensorReader(input).read(value);
}

}  // namespace fuseline::records

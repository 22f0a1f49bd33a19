#include "serving/rest/examples_request.h"

#include <charconv>
#include <string>
#include <vector>

#include "core/check.h"
#include "records/examples/writer.h"
#include "records/json_tensor.h"

namespace fuseline::serving {
namespace {

namespace json = simdjson::ondemand;
using records::refuse_token;
using records::token_of;
using Member = JsonBody::Member;

// The context is copied for each example, so a small request could ask for any amount.
constexpr std::size_t kMostSerializedBytes = 1 << 30;
// What even an empty example takes: where it ends, and two views of it.
constexpr std::size_t kBytesPerExample = sizeof(std::size_t) + 2 * sizeof(std::string_view);

DType dtype_spelled(std::string_view token) {
  if (token == "[" || token == "null") refuse_token("a value or a flat list", token);
  if (token == "{" || token.starts_with('"')) return DType::kString;
  const bool is_integer = token == "true" || token == "false" ||
                          token.find_first_not_of("-0123456789") == std::string_view::npos;
  return is_integer ? DType::kInt64 : DType::kFloat32;
}

std::int64_t integer_spelled(std::string_view token) {
  if (token == "true" || token == "false") return token == "true" ? 1 : 0;
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(token.begin(), token.end(), value);
  if (error != std::errc() || end != token.end()) refuse_token("an integer that fits int64", token);
  return value;
}

void add_feature(records::ExampleWriter& writer, std::string_view name, json::value value) {
  TensorSpec kind;
  records::JsonTensorReader reader(kind);
  std::vector<std::int64_t> integers;
  const auto add = [&](json::value& item) {
    const DType dtype = dtype_spelled(token_of(item));
    if (kind.dtype == DType::kInvalid) kind.dtype = dtype;
    FL_CHECK(dtype == kind.dtype, "expected values of one kind, found {} and {}", kind.dtype,
             dtype);
    if (dtype != DType::kInt64) return reader.add_row(item);
    integers.push_back(integer_spelled(token_of(item)));
  };
  if (token_of(value) == "[") {
    for (json::value item : value.get_array()) add(item);
  } else {
    add(value);
  }

  // An empty list has no kind, but still takes the place of the context's feature.
  if (kind.dtype == DType::kInvalid) return writer.add_feature_without_kind(name);
  if (kind.dtype == DType::kInt64) return writer.add_feature(name, integers);
  const Tensor values = std::move(reader).finish();
  if (kind.dtype == DType::kFloat32) return writer.add_feature(name, values.data<float>());
  writer.add_feature(name, values.data<std::string_view>());
}

void append_example(std::string& out, json::value example, records::ExampleWriter& writer) {
  if (token_of(example) != "{") refuse_token("an object of features", token_of(example));
  for (json::field field : example.get_object()) {
    const std::string_view name = field.unescaped_key();
    try {
      add_feature(writer, name, field.value());
    } catch (const Error& error) {
      rethrow_at(error, fmt::format("feature '{}'", name));
    }
  }
  writer.finish(out);
}

}  // namespace

void expect_room_for_contexts(std::size_t examples, std::size_t context_bytes) {
  if (examples * (context_bytes + kBytesPerExample) <= kMostSerializedBytes) return;
  fail(ErrorCode::kResourceExhausted,
       "{} examples, each with a context of {} bytes, are over the limit of {} bytes", examples,
       context_bytes, kMostSerializedBytes);
}

Tensor read_examples(JsonBody& body) {
  FL_CHECK(body.has(Member::kExamples), "the request has no \"examples\"");
  records::ExampleWriter writer;
  std::string context;
  try {
    if (body.has(Member::kContext))
      append_example(context, body.value_of(Member::kContext), writer);
  } catch (const Error& error) {
    rethrow_at(error, "context");
  }

  json::value examples = body.value_of(Member::kExamples);
  if (token_of(examples) != "[") refuse_token("a list as \"examples\"", token_of(examples));
  json::array list = examples.get_array();
  const std::size_t count = list.count_elements();
  FL_CHECK(count > 0, "\"examples\" is empty");
  expect_room_for_contexts(count, context.size());

  std::string serialized;
  std::vector<std::size_t> ends;
  for (json::value example : list) {
    try {
      append_example(serialized += context, example, writer);
    } catch (const Error& error) {
      rethrow_at(error, fmt::format("examples[{}]", ends.size()));
    }
    ends.push_back(serialized.size());
  }
  std::vector<std::string_view> views;
  views.reserve(ends.size());
  for (std::size_t start = 0; const std::size_t end : ends) {
    views.emplace_back(serialized.data() + start, end - start);
    start = end;
  }
  return Tensor::vector<std::string_view>(views);
}

}  // namespace fuseline::serving

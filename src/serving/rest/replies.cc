#include "serving/rest/replies.h"

#include <ranges>
#include <vector>

#include "core/check.h"
#include "records/empty_shapes.h"
#include "records/row_outputs.h"

namespace fuseline::serving {
namespace {

using records::write_part;
using records::write_tensor;

constexpr records::JsonStyle kStyle{.digits = JsonWriter::Digits::kSixOrAll};
constexpr records::JsonStyle kBytesStyle{.always_base64 = true, .digits = kStyle.digits};
constexpr std::string_view kAdvice = R"(send "inputs" in place of "instances")";

struct Output {
  std::string key;
  records::OutputValue value;

  const records::JsonStyle& style() const { return key.ends_with("_bytes") ? kBytesStyle : kStyle; }
};

// The signature says which of the tensors are parts of one.
std::vector<Output> outputs_in(const TensorMap& tensors, const Signature& signature = {}) {
  constexpr std::int64_t kMostItems = 100'000'000;
  std::vector<TensorSpec> specs;
  for (const auto& [key, tensor] : tensors) {
    if (records::places_in(tensor.shape()) > kMostItems) {
      fail(ErrorCode::kResourceExhausted, "output '{}' is {}, over the limit of {} items in JSON",
           key, tensor.shape(), kMostItems);
    }
    specs.emplace_back().key = key;
  }
  std::vector<Output> outputs;
  for (const records::RowOutput& output : records::row_outputs(signature, specs))
    outputs.push_back({output.key, {output, tensors}});
  return outputs;
}

// TensorFlow Serving asks only that plain outputs agree with each other. Ragged outputs and the
// numbered parts of extension types, which it cannot serve, must have a row for each instance.
std::vector<Output> outputs_with_rows(const Signature& signature, const TensorMap& tensors,
                                      std::int64_t instances) {
  for (const CompositeSpec& composite : signature.composite_outputs) {
    FL_CHECK(composite.kind == CompositeSpec::Kind::kRagged,
             "output '{}' is sparse, and its parts have no rows; {}", composite.key, kAdvice);
  }
  std::vector<Output> outputs = outputs_in(tensors, signature);
  for (const auto& [key, value] : outputs) {
    FL_CHECK(value.rank() > 0, "output '{}' is a scalar, which has no rows; {}", key, kAdvice);
    FL_CHECK(value.rows() == outputs[0].value.rows(),
             "output '{}' has {} rows, but '{}' has {}; {}", key, value.rows(), outputs[0].key,
             outputs[0].value.rows(), kAdvice);
    FL_CHECK(value.rows() == instances || (value.row_splits.empty() && !key.ends_with("/0")),
             "output '{}' has {} rows for {} instances; {}", key, value.rows(), instances, kAdvice);
  }
  return outputs;
}

// An only output goes without its name.
template <typename Write>
void write_each(JsonWriter& json, const std::vector<Output>& outputs, const Write& write) {
  if (outputs.size() == 1) return write(outputs[0]);
  json.object([&] {
    for (const Output& output : outputs) {
      json.key(output.key);
      write(output);
    }
  });
}

void write_element(JsonWriter& json, const Tensor& matrix, std::int64_t position,
                   std::string_view if_undefined) {
  if (matrix.defined()) return write_part(json, matrix, 2, position, kStyle);
  json.raw(if_undefined);
}

// An object of one member, with a space after its key alone.
template <typename Write>
void write_reply(std::string& out, std::string_view key, const Write& write) {
  JsonWriter reply(out, JsonWriter::Spacing::kSpaced);
  reply.object([&] {
    JsonWriter json = reply.key(key).compact();
    write(json);
  });
}

}  // namespace

void write_predictions(std::string& out, const Signature& signature, const TensorMap& tensors,
                       std::int64_t instances) {
  const std::vector<Output> outputs = outputs_with_rows(signature, tensors, instances);
  const std::int64_t rows = outputs.empty() ? 0 : outputs[0].value.rows();
  write_reply(out, "predictions", [&](JsonWriter& json) {
    json.array(std::views::iota(std::int64_t{0}, rows), [&](std::int64_t row) {
      write_each(json, outputs,
                 [&](const Output& output) { output.value.write_row(json, row, output.style()); });
    });
  });
}

void write_outputs(std::string& out, const TensorMap& tensors) {
  write_reply(out, "outputs", [&](JsonWriter& json) {
    write_each(json, outputs_in(tensors), [&](const Output& output) {
      write_tensor(json, output.value.values, output.style());
    });
  });
}

void write_classification(std::string& out, const Classification& classification) {
  const Tensor& classes = classification.classes;
  const Tensor& scores = classification.scores;
  const Shape& shape = (classes.defined() ? classes : scores).shape();
  write_reply(out, "results", [&](JsonWriter& json) {
    json.array(std::views::iota(std::int64_t{0}, shape[0]), [&](std::int64_t row) {
      json.array(std::views::iota(row * shape[1], (row + 1) * shape[1]), [&](std::int64_t i) {
        json.array([&] {
          write_element(json, classes, i, R"("")");
          write_element(json, scores, i, "0.0");
        });
      });
    });
  });
}

void write_regression(std::string& out, const Tensor& values) {
  write_reply(out, "results", [&](JsonWriter& json) { write_tensor(json, values, kStyle); });
}

}  // namespace fuseline::serving

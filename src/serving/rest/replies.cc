#include "serving/rest/replies.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "core/check.h"
#include "core/most_axes.h"
#include "core/tensor_values.h"
#include "records/empty_shapes.h"
#include "records/json_tensor_writer.h"

namespace fuseline::serving {
namespace {

using records::write_part;
using records::write_tensor;

constexpr records::JsonStyle kStyle{.digits = JsonWriter::Digits::kSixOrAll};
constexpr records::JsonStyle kBytesStyle{.always_base64 = true, .digits = kStyle.digits};
constexpr std::string_view kAdvice = R"(send "inputs" in place of "instances")";

// One output as JSON shows it: a dense tensor, or a ragged one as nested lists.
struct Output {
  std::string_view key;
  const Tensor* values;
  std::vector<std::vector<std::int64_t>> row_splits{};  // From the outermost in.

  std::int64_t rows(std::size_t level = 0) const {
    return level < row_splits.size() ? std::ssize(row_splits[level]) - 1 : values->dim(0);
  }
  const records::JsonStyle& style() const { return key.ends_with("_bytes") ? kBytesStyle : kStyle; }

  void write_row(JsonWriter& json, std::int64_t row, std::size_t level = 0) const {
    if (level == row_splits.size()) return write_part(json, *values, 1, row, style());
    json.array(std::views::iota(row_splits[level][row], row_splits[level][row + 1]),
               [&](std::int64_t inner) { write_row(json, inner, level + 1); });
  }
};

std::vector<Output> dense_outputs(const TensorMap& tensors) {
  constexpr std::int64_t kMostItems = 100'000'000;
  std::vector<Output> outputs;
  for (const auto& [key, tensor] : tensors) {
    if (records::places_in(tensor.shape()) > kMostItems) {
      fail(ErrorCode::kResourceExhausted, "output '{}' is {}, over the limit of {} items in JSON",
           key, tensor.shape(), kMostItems);
    }
    outputs.push_back({.key = key, .values = &tensor});
  }
  return outputs;
}

// A model may pass on the splits that a request gave, so they are not trusted.
Output ragged_output(const CompositeSpec& spec, const TensorMap& tensors) {
  Output output{.key = spec.key, .values = &tensors.at(spec.parts[0])};
  FL_CHECK(output.values->rank() > 0, "output '{}': its values are a scalar", spec.key);
  FL_CHECK(spec.parts.size() <= kMostAxes, "output '{}' has over {} axes", spec.key, kMostAxes);
  for (auto part = spec.parts.begin() + 1; part != spec.parts.end(); ++part) {
    const Tensor& splits = tensors.at(*part);
    FL_CHECK(is_integer(splits.dtype()) && splits.rank() == 1 && splits.size() > 0,
             "output '{}': expected row splits, but found {}{}", *part, splits.dtype(),
             splits.shape());
    output.row_splits.push_back(to_ints(splits));
  }
  for (std::size_t level = 0; level < output.row_splits.size(); ++level) {
    const std::vector<std::int64_t>& splits = output.row_splits[level];
    FL_CHECK(splits.front() == 0 && std::ranges::is_sorted(splits) &&
                 splits.back() == output.rows(level + 1),
             "output '{}': expected row splits that rise from 0 to {}", spec.parts[level + 1],
             output.rows(level + 1));
  }
  return output;
}

// The parts of a sparse or ragged output may agree in length by chance, but are not its rows.
std::vector<Output> outputs_with_rows(const Signature& signature, const TensorMap& tensors) {
  std::vector<Output> outputs = dense_outputs(tensors);
  for (const CompositeSpec& composite : signature.composite_outputs) {
    FL_CHECK(composite.kind == CompositeSpec::Kind::kRagged,
             "output '{}' is sparse, and its parts have no rows; {}", composite.key, kAdvice);
    std::erase_if(outputs, [&](const Output& output) {
      return std::ranges::count(composite.parts, output.key) > 0;
    });
    outputs.push_back(ragged_output(composite, tensors));
  }
  std::ranges::sort(outputs, {}, &Output::key);
  for (const Output& output : outputs) {
    FL_CHECK(output.values->rank() > 0, "output '{}' is a scalar, which has no rows; {}",
             output.key, kAdvice);
    FL_CHECK(output.rows() == outputs[0].rows(), "output '{}' has {} rows, but '{}' has {}; {}",
             output.key, output.rows(), outputs[0].key, outputs[0].rows(), kAdvice);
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
  const std::vector<Output> outputs = outputs_with_rows(signature, tensors);
  const std::int64_t rows = outputs.empty() ? 0 : outputs[0].rows();
  // An extension type's parts are only numbered, and may be those of a ragged tensor.
  for (const Output& output : outputs) {
    FL_CHECK(rows == instances || !output.key.ends_with("/0"),
             "output '{}' has {} rows for {} instances; {}", output.key, rows, instances, kAdvice);
  }
  write_reply(out, "predictions", [&](JsonWriter& json) {
    json.array(std::views::iota(std::int64_t{0}, rows), [&](std::int64_t row) {
      write_each(json, outputs, [&](const Output& output) { output.write_row(json, row); });
    });
  });
}

void write_outputs(std::string& out, const TensorMap& tensors) {
  write_reply(out, "outputs", [&](JsonWriter& json) {
    write_each(json, dense_outputs(tensors),
               [&](const Output& output) { write_tensor(json, *output.values, output.style()); });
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

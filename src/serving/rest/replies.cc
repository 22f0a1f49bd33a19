#include "serving/rest/replies.h"

#include <algorithm>
#include <vector>

#include "core/check.h"
#include "core/most_axes.h"
#include "core/tensor_values.h"
#include "records/empty_shapes.h"
#include "records/json_writer.h"

namespace fuseline::serving {
namespace {

using records::append_json;

constexpr records::JsonStyle kStyle{.six_digits_or_all = true};
constexpr records::JsonStyle kBytesStyle{.always_base64 = true, .six_digits_or_all = true};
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

  void append_row(std::string& out, std::int64_t row, std::size_t level = 0) const {
    if (level == row_splits.size()) return append_json(out, *values, 1, row, style());
    const std::int64_t first = row_splits[level][row];
    out += '[';
    for (std::int64_t inner = first; inner < row_splits[level][row + 1]; ++inner) {
      if (inner > first) out += ',';
      append_row(out, inner, level + 1);
    }
    out += ']';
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
template <typename Append>
void append_each(std::string& out, const std::vector<Output>& outputs, const Append& append) {
  if (outputs.size() == 1) return append(outputs[0]);
  out += '{';
  for (const Output& output : outputs) {
    if (&output != outputs.data()) out += ',';
    records::append_json_string(out, output.key);
    out += ':';
    append(output);
  }
  out += '}';
}

void append_element(std::string& out, const Tensor& matrix, std::int64_t position,
                    std::string_view if_undefined) {
  if (matrix.defined()) return append_json(out, matrix, 2, position, kStyle);
  out += if_undefined;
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
  out += R"({"predictions": [)";
  for (std::int64_t row = 0; row < rows; ++row) {
    if (row > 0) out += ',';
    append_each(out, outputs, [&](const Output& output) { output.append_row(out, row); });
  }
  out += "]}";
}

void write_outputs(std::string& out, const TensorMap& tensors) {
  out += R"({"outputs": )";
  append_each(out, dense_outputs(tensors), [&](const Output& output) {
    append_json(out, *output.values, 0, 0, output.style());
  });
  out += '}';
}

void write_classification(std::string& out, const Classification& classification) {
  const auto& [classes, scores] = classification;
  const Shape& shape = (classes.defined() ? classes : scores).shape();
  out += R"({"results": [)";
  for (std::int64_t row = 0; row < shape[0]; ++row) {
    out += row > 0 ? ",[" : "[";
    for (std::int64_t i = 0; i < shape[1]; ++i) {
      out += i > 0 ? ",[" : "[";
      append_element(out, classes, row * shape[1] + i, R"("")");
      out += ',';
      append_element(out, scores, row * shape[1] + i, "0.0");
      out += ']';
    }
    out += ']';
  }
  out += "]}";
}

void write_regression(std::string& out, const Tensor& values) {
  out += R"({"results": )";
  append_json(out, values, 0, 0, kStyle);
  out += '}';
}

}  // namespace fuseline::serving

#include "records/row_outputs.h"

#include <algorithm>
#include <ranges>

#include "core/check.h"
#include "core/most_axes.h"
#include "core/tensor_values.h"

namespace fuseline::records {

std::vector<RowOutput> row_outputs(const Signature& signature,
                                   std::span<const TensorSpec> outputs) {
  std::vector<RowOutput> result;
  result.reserve(outputs.size());
  for (const TensorSpec& output : outputs) result.push_back({output, {output.key}});
  for (const CompositeSpec& composite : signature.composite_outputs) {
    const auto is_part = [&](const RowOutput& output) {
      return std::ranges::count(composite.parts, output.key) > 0;
    };
    if (composite.kind == CompositeSpec::Kind::kRagged &&
        std::ranges::count_if(result, is_part) == std::ssize(composite.parts)) {
      RowOutput whole{*std::ranges::find(result, composite.parts[0], &RowOutput::key),
                      composite.parts};
      whole.key = composite.key;
      std::erase_if(result, is_part);
      result.push_back(std::move(whole));
    }
    for (RowOutput& output : result) output.may_have_rows &= !is_part(output);
  }
  std::ranges::sort(result, {}, &RowOutput::key);
  return result;
}

// A model may pass on the splits that it was given, so they are not trusted.
OutputValue::OutputValue(const RowOutput& output, const TensorMap& tensors)
    : values(tensors.at(output.parts[0])) {
  if (output.parts.size() == 1) return;
  FL_CHECK(values.rank() > 0, "output '{}': its values are a scalar", output.key);
  FL_CHECK(output.parts.size() <= kMostAxes, "output '{}' has over {} axes", output.key, kMostAxes);
  for (const std::string& part : std::span(output.parts).subspan(1)) {
    const Tensor& splits = tensors.at(part);
    FL_CHECK(is_integer(splits.dtype()) && splits.rank() == 1 && splits.size() > 0,
             "output '{}': expected row splits, but found {}{}", part, splits.dtype(),
             splits.shape());
    row_splits.push_back(to_ints(splits));
  }
  for (std::size_t level = 0; level < row_splits.size(); ++level) {
    const std::vector<std::int64_t>& splits = row_splits[level];
    FL_CHECK(
        splits.front() == 0 && std::ranges::is_sorted(splits) && splits.back() == rows(level + 1),
        "output '{}': expected row splits that rise from 0 to {}", output.parts[level + 1],
        rows(level + 1));
  }
}

void OutputValue::write_row(JsonWriter& json, std::int64_t row, const JsonStyle& style,
                            std::size_t level) const {
  if (level == row_splits.size()) return write_part(json, values, 1, row, style);
  json.array(std::views::iota(row_splits[level][row], row_splits[level][row + 1]),
             [&](std::int64_t inner) { write_row(json, inner, style, level + 1); });
}

}  // namespace fuseline::records

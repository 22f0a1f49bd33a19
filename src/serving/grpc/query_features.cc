#include "serving/grpc/query_features.h"

#include <algorithm>

#include "core/check.h"
#include "records/inputs.h"
#include "records/rows/documents.h"
#include "records/rows/tensor_cells.h"
#include "serving/signatures.h"

namespace fuseline::serving {
namespace {

// Like any other context, a feature may come with a first axis of 1.
Tensor without_row_axis(const Tensor& tensor, std::string_view name,
                        const records::Schema& features) {
  const int field = features.find(name);
  if (field == records::Schema::kNone) return tensor;
  const bool has_row =
      tensor.rank() == std::ssize(*features.fields()[field].shape) + 1 && tensor.dim(0) == 1;
  return has_row ? tensor.reshaped(tensor.shape().slice(1, tensor.rank())) : tensor;
}

}  // namespace

void serialize_features(const Runnable& runnable, TensorMap& inputs, TensorMap& context) {
  const Model& model = runnable.model;
  if (runnable.features.record_format() == RecordFormat::kExample) return;
  const TensorSpec* records = records::examples_input(model);
  const auto is_records = [&](const auto& entry) {
    return records::find_input(model.inputs(), entry.first) == records;
  };
  const auto is_feature = [&](const auto& entry) {
    return records::find_input(model.inputs(), entry.first) == nullptr;
  };
  if (records == nullptr || std::ranges::any_of(inputs, is_records) ||
      std::ranges::any_of(context, is_records)) {
    return;
  }

  TensorMap cells;
  for (const auto& entry : inputs) {
    if (is_feature(entry)) cells.insert(entry);
  }
  for (const auto& entry : context) {
    if (!is_feature(entry)) continue;
    const auto& [name, tensor] = entry;
    FL_CHECK(cells.emplace(name, without_row_axis(tensor, name, runnable.features)).second,
             "feature '{}' is both in the context and beside it", name);
  }
  if (cells.empty()) return;
  check_empty_inputs(cells);
  std::erase_if(inputs, is_feature);
  std::erase_if(context, is_feature);
  inputs.emplace(records->key,
                 records::record_input(model, records::record_of(runnable.features, cells)));
}

}  // namespace fuseline::serving

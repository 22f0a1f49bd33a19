#include "records/rows/documents.h"

#include <algorithm>

#include "base/list_formats.h"
#include "core/check.h"
#include "records/examples/lists.h"
#include "records/rows/schema.h"

namespace fuseline::records {

RecordFormat record_format(const Model& model) {
  RecordFormat format = RecordFormat::kExample;
  for (const FeatureSpec& feature : model.features()) format = std::max(format, feature.record);
  return format;
}

bool takes_documents(const Model& model) {
  return holds_documents(record_format(model)) && examples_input(model) != nullptr;
}

Tensor record_input(const Model& model, std::string_view record) {
  const PartialShape& declared = examples_input(model)->shape;
  const Shape shape(std::vector<std::int64_t>(declared ? declared->size() : 1, 1));
  return Tensor::from<std::string_view>({record}, shape);
}

Tensor list_input(const Model& model, std::string_view context,
                  std::span<const std::string_view> documents) {
  std::string list;
  append_list(record_format(model), context, documents, list);
  return record_input(model, list);
}

TensorMap by_document(TensorMap outputs, std::int64_t documents) {
  for (auto& [key, output] : outputs) {
    if (output.rank() == 1 && output.dim(0) == documents) continue;
    FL_CHECK(
        output.rank() >= 2 && output.dim(0) == 1 && output.dim(1) == documents,
        "output '{}' is {}, which is no row for each of {} documents; leave it out of predict()'s "
        "outputs, or give the whole query as one row, with a list for each feature of its "
        "documents",
        key, output.shape(), documents);
    output = output.reshaped(output.shape().slice(1, output.rank()));
  }
  return outputs;
}

}  // namespace fuseline::records

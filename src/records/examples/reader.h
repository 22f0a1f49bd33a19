#pragma once

#include <string_view>
#include <vector>

#include "fuseline/signature.h"
#include "fuseline/tensor.h"

// Looking into a serialized record without knowing its features' types. Damaged
// bytes end the reading; it is for the model to refuse them.
namespace fuseline::records {

struct NamedFeature {
  std::string_view name;
  std::string_view message;  // Empty for a feature list, or a feature of documents.
};

// Of a list of documents, it gives the context's features, and the names of the documents'.
std::vector<NamedFeature> features_in(std::string_view record, RecordFormat format);

// A vector of int64, float32 or strings. Undefined if the feature has no list.
Tensor values_of(const NamedFeature& feature);

}  // namespace fuseline::records

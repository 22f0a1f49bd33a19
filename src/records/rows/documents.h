#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "fuseline/model.h"

// One query of a ranking model, given as a context and a row for each document, and answered so.
namespace fuseline::records {

// Of the records that the model's features are read from. For a model with none, kExample.
RecordFormat record_format(const Model& model);
// Whether a record of its input holds a list of documents.
bool takes_documents(const Model& model);

// That input, with one record in it.
Tensor record_input(const Model& model, std::string_view record);
// The same for one list, whose context and the documents are serialized Examples.
Tensor list_input(const Model& model, std::string_view context,
                  std::span<const std::string_view> documents);

// The outputs for one list, without their axis of lists. Throws unless each then has a row for each
// document.
TensorMap by_document(TensorMap outputs, std::int64_t documents);

}  // namespace fuseline::records

#pragma once

#include "fuseline/model.h"
#include "records/rows/schema.h"

namespace fuseline::records {

// One serialized record, of the features that these tensors are the cells of. Throws for a key that
// is not exactly a feature's name.
std::string record_of(const Schema& features, const TensorMap& cells);

}  // namespace fuseline::records

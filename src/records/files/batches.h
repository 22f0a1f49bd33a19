#pragma once

#include "fuseline/model.h"
#include "records/files/read_options.h"

namespace fuseline::records {

// Calls `take` with inputs for model.run(), until the files end or it returns false. Each batch has
// at most `most_rows` rows, and fewer where rows may not be batched. A file of named tensors is one
// batch, of 0 rows. A bad row, and an Error from `take`, are thrown under their FILE:LINE.
void for_each_batch(const Model& model, ReadOptions options, std::int64_t most_rows,
                    const std::function<bool(const TensorMap& inputs, std::int64_t rows)>& take);

}  // namespace fuseline::records

#pragma once

#include "keras/call.h"

// The `output_mode` of the layers that make ids. With `sparse=True` the result is dense all the
// same, and has the same elements.
namespace fuseline::keras {

enum class OutputMode : std::uint8_t { kInt, kOneHot, kMultiHot, kCount, kTfIdf };

OutputMode output_mode(const Config& config);

struct Encoding {
  OutputMode mode;
  std::int64_t depth;  // The number of ids. A larger one is not counted.
  DType dtype;
  Value* weights = nullptr;          // What each id counts for, if not 1.
  bool keeps_single_column = false;  // One-hot vectors of [batch, 1] are [batch, 1, depth].
};

// kTfIdf gives the counts.
Value* encode_ids(const Call& call, Value* ids, const Encoding& encoding);
// For rows of different lengths.
Value* encode_rows(const Call& call, Value* ids, Value* row_splits, const Encoding& encoding);

// The layer's own dtype, which is that of its result.
DType result_dtype(const Call& call, OutputMode mode);
// Refuses a call in which `is_valid` is false anywhere.
void assert_all(const Call& call, Value* is_valid, const std::string& message);

}  // namespace fuseline::keras

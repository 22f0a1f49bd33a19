#pragma once

#include "keras/preprocessing/encoding.h"
#include "keras/preprocessing/vocabulary.h"
#include "keras/table.h"

namespace fuseline::keras {

// What StringLookup, IntegerLookup and TextVectorization share: tokens to ids, and those to
// vectors.
class IndexLookup {
 public:
  // `mask_token` is None if there is none.
  IndexLookup(const Call& call, DType token_dtype, Datum mask_token, Datum unknown_token,
              std::int64_t unknown_count);

  OutputMode mode() const { return mode_; }
  Value* ids_of(Value* tokens) const;
  Value* tokens_of(Value* ids) const;
  // In the layer's output mode. `row_splits` is null for a dense tensor of ids.
  Value* encode(Value* ids, Value* row_splits, DType dtype) const;

 private:
  Value* find(const Tensor& keys, const Tensor& values, Value* x, Value* fallback) const;
  Tensor token_ids() const;
  Value* unknown_ids(Value* tokens) const;
  Value* idf_weights(std::int64_t depth) const;

  const Call& call_;
  OutputMode mode_;
  Datum mask_token_;
  SpecialTokens special_;
  Vocabulary vocabulary_;
};

WeightSpecs lookup_weights(const Config& config, const Release& release);
Outputs string_lookup(const Call& call);
Outputs integer_lookup(const Call& call);

}  // namespace fuseline::keras

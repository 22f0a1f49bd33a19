#pragma once

#include "keras/call.h"

namespace fuseline::keras {

// The tokens of a lookup layer, from its config or its asset, without the special ones in front.
struct Vocabulary {
  Tensor tokens;  // A vector of strings or of int64.
  bool listed_special_tokens = false;
};

struct SpecialTokens {
  Datum mask;  // None if it has no id of its own.
  Datum unknown;
  std::int64_t unknown_count;

  std::int64_t first_unknown_id() const { return mask.is_none() ? 0 : 1; }
  std::int64_t count() const { return first_unknown_id() + unknown_count; }
};

Vocabulary read_vocabulary(const Call& call, DType dtype, const SpecialTokens& special);

}  // namespace fuseline::keras

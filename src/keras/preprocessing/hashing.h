#pragma once

#include "keras/call.h"

namespace fuseline::keras {

// Of strings, or of numbers as their decimal text, with the layer's `salt` if it has one.
Value* hash_buckets(const Call& call, Value* x, std::int64_t count);

Outputs hashing(const Call& call);
Outputs hashed_crossing(const Call& call);

}  // namespace fuseline::keras

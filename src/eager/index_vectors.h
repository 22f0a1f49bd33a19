#pragma once

#include <cstdint>
#include <string_view>

#include "eager/trace/sizes.h"

// The int64 vectors that sparse and ragged tensors are made of, plain or traced. The ops are spelt
// as TensorFlow spells them, which is what the passes know. A plain vector gets a loop where that
// spares an eager call several ops.
namespace fuseline::eager {

// first, first + 1, ... up to `limit`.
Tensor positions(const Size& first, const Size& limit);
inline Tensor positions(const Size& count) { return positions(0, count); }

// Such a range for each start and limit, joined. Either may be one scalar for all.
struct Runs {
  Tensor splits;
  Tensor positions;
};
Runs runs(const Tensor& starts, const Tensor& limits, const Size& step = 1);

Size element_of(const Tensor& vector, const Size& position);
Size last_of(const Tensor& vector);
// `least` if there is no larger element.
Size largest_of(const Tensor& vector, std::int64_t least);
Tensor all_but_first(const Tensor& vector);
Tensor all_but_last(const Tensor& vector);
Tensor column_of(const Tensor& matrix, std::int64_t column);

// Sizes or positions as int32 or int64. They are checked to fit.
Tensor as_index_dtype(const Tensor& numbers, DType dtype);

// Without waiting for a call: they have equal elements, or are one traced value.
bool are_known_same(const Tensor& a, const Tensor& b);

// These two are false if the check is known to fail, so that the caller can throw its own error.
// If only a call can tell, it gets an assertion with `message`.
[[nodiscard]] bool require_all(const Tensor& condition, std::string_view message);
[[nodiscard]] bool require_same(const Tensor& a, const Tensor& b, std::string_view message);
// Like require(), but an error that is thrown at once also shows the first of `numbers` that fails.
void require_each(const Tensor& numbers, const Tensor& condition, std::string_view message);
void require_not_negative(const Tensor& numbers, std::string_view message);
// No element of the vector is less than the one before.
void require_sorted(const Tensor& vector, std::string_view message);

}  // namespace fuseline::eager

#pragma once

#include <cstdint>
#include <span>

#include "core/context.h"
#include "kernels/matrix.h"

namespace fuseline::kernels {

// A matrix for each head of each example. A stride of 0 repeats.
template <typename T>
struct HeadRows {
  T* data = nullptr;
  std::int64_t batch_stride = 0;
  std::int64_t head_stride = 0;
  std::int64_t row_stride = 0;

  Rows<T> of(std::int64_t example, std::int64_t head) const {
    return {data + example * batch_stride + head * head_stride, row_stride};
  }
};

// What a mask or a bias does to each pair of a query and a key.
struct ScoreStep {
  enum class Kind : std::uint8_t {
    kAdd,       // x + term, for float terms
    kSelect,    // term == kept_flag ? x : fill, for bools
    kMultiply,  // x * (term == kept_flag), for bools
  };

  Kind kind = Kind::kAdd;
  bool kept_flag = true;
  float fill = 0;
  const void* terms = nullptr;
  std::int64_t batch_stride = 0;
  std::int64_t head_stride = 0;
  std::int64_t query_stride = 0;
  std::int64_t key_stride = 0;
};

// For each head of each example:
//
//   result = after(softmax(before(query key' * scale))) value
//
// In `before`, the steps that multiply come first. In `after`, none adds, and the fills are 0.
struct AttentionProblem {
  std::int64_t batch = 0;
  std::int64_t heads = 0;
  std::int64_t queries = 0;
  std::int64_t keys = 0;
  std::int64_t depth = 0;  // Of a query and of a key.
  std::int64_t width = 0;  // Of a value and of a result.
  HeadRows<const float> query;
  HeadRows<const float> key;
  HeadRows<const float> value;
  HeadRows<float> result;
  float scale = 1;
  std::span<const ScoreStep> before;
  std::span<const ScoreStep> after;
};

// Leaves out the keys and queries that are masked, where that changes no answer. An example's bits
// depend neither on its batch nor on the number of threads. Checks the deadline.
void attend(const Context& context, const AttentionProblem& problem);

}  // namespace fuseline::kernels

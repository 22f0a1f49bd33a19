#pragma once

#include <optional>

#include "passes/attention/view.h"

// How libraries cut the columns of a projection into heads, and join the heads' results again.
namespace fuseline::passes::attention {

// A query, key or value, as it was before the ops that Attention can do without.
struct Input {
  View view;
  double scale = 1;
  Tensor bias;  // If defined, it is yet to be added to the columns.
};

// Before transpositions and, if allowed, scalings. Its columns are last where they ever were.
Input trace_input(const View& view, bool may_scale);

// The result after transpositions that leave its columns last.
View trace_result(const View& view);

// With its h axis still in the columns: before a reshape, or a split and a stack.
std::optional<Input> before_head_axis(const Input& input, std::int64_t heads);
std::optional<View> after_head_axis(const View& result, std::int64_t heads);

// The same for heads that are concatenated along the batch. The count is 0 if they are not.
std::int64_t count_stacked_heads(const View& input);
View before_stacking(const View& input);
std::optional<View> after_unstacking(const View& result, std::int64_t heads);

}  // namespace fuseline::passes::attention

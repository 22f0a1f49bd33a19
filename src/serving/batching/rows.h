#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "fuseline/model.h"

// Concatenating the inputs of several calls on their first axis, and splitting the outputs again.
namespace fuseline::serving {

// The first size that all the inputs share. Absent if they cannot be batched with others: for a
// scalar, no rows, a missing input, or one that the model would refuse.
std::optional<std::int64_t> joinable_rows(const Model& model, const TensorMap& inputs);

// Whether two batchable calls of one model agree in every dimension but the first.
bool rows_match(const TensorMap& a, const TensorMap& b);

// The text of strings is not copied.
TensorMap join_rows(std::span<const TensorMap* const> parts);

// Views of each output's rows [first, first + count).
TensorMap cut_rows(const TensorMap& outputs, std::int64_t first, std::int64_t count);

}  // namespace fuseline::serving

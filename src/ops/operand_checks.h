#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "fuseline/tensor.h"

// The checks that most ops make. `role` names the operand in the message.
namespace fuseline::ops {

void expect_rank(const Tensor& tensor, int rank, std::string_view role);
void expect_min_rank(const Tensor& tensor, int rank, std::string_view role);
void expect_shape(const Tensor& tensor, const Shape& shape, std::string_view role);
void expect_dtype(const Tensor& tensor, DType dtype, std::string_view role);

// An axis in [-rank, rank), as one in [0, rank). The first throws, and the second is for inference.
int checked_axis(std::int64_t axis, int rank);
std::optional<int> known_axis(std::optional<std::int64_t> axis, int rank);
// Whether `axis`, in [0, rank), is among `axes`, which may count from the end.
bool names_axis(std::span<const std::int64_t> axes, int axis, int rank);

// The shape that an integer vector spells. Refuses negative sizes.
Shape spelled_shape(const Tensor& sizes, std::string_view role);

}  // namespace fuseline::ops

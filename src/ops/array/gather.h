#pragma once

#include <cstdint>
#include <span>

#include "core/context.h"
#include "ops/attrs.h"

namespace fuseline::ops {

// The entries of `source` at these positions of axis 0. The caller keeps them in bounds.
Tensor take_rows(const Context& context, const Tensor& source, std::span<const std::int64_t> rows);

enum class BadIndices : std::uint8_t { kRefused, kIgnored };
BadIndices read_bad_indices_policy(AttrReader& attrs);

// For each row of `indices`, [..., depth], its flat position among the first `depth` axes of
// `shape`. An index outside the shape is refused, or if it is ignored has the position -1.
Tensor flat_positions(const Context& context, const Tensor& indices, const Shape& shape,
                      BadIndices bad_indices = BadIndices::kRefused);

}  // namespace fuseline::ops

#pragma once

#include <cstdint>
#include <optional>

#include "graph/graph.h"
#include "ops/array/slice.h"

namespace fuseline::passes::simplify {

// Of a Slice or a StridedSlice. Absent for any other node.
std::optional<ops::ResolvedSlice> resolved_slice(const ir::Node& node);

// The constant order of a Transpose that is sure to be accepted.
std::optional<ops::Ints> axis_order(const ir::Node& transpose);

// Adjacent entries along one axis of a node's first operand.
struct Part {
  int axis;
  std::int64_t begin;
  std::int64_t count;
  bool drops_axis;
};

// What a slice, or a GatherV2 of constant indices, takes, if it is such a part and is in bounds.
std::optional<Part> part_taken(const ir::Node& node);

}  // namespace fuseline::passes::simplify

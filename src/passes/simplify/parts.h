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
// The part of its `value` that an output of a Split, a SplitV or an Unpack is.
std::optional<Part> part_split_off(const ir::Value& output);

// Whether it is a slice that takes every element in order, as x[:, None] does.
bool only_adds_axes(const ir::Node& node);

enum class End : std::uint8_t { kFirst, kLast };
// Whether it is x[0] or x[-1] along `axis`, with all of the other axes.
bool takes_entry(const ir::Node& node, int axis, End end);

}  // namespace fuseline::passes::simplify

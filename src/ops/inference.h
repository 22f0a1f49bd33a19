#pragma once

#include <cstdint>
#include <optional>

#include "ops/op.h"

// What the inference of many ops has in common.
namespace fuseline::ops {

// An op's only output.
Types only(Type type);

IntRange hull(IntRange a, IntRange b);
// The range of a position along an axis of this size.
IntRange positions_in(Dim size);
// `type`, known never to be negative.
Type non_negative(Type type);

// `type` holding these integers, which also bound its range. As it is, unless it has as many.
Type holding(Type type, Dims elements);
// One entry for each element of a small tensor, unknown where need be. Absent if its size is
// dynamic.
std::optional<Dims> elements_or_unknown(const Type& type);
// The only element of a tensor.
Dim single_element(const Type& type);
// An element as a size: unknown if it is negative.
Dim as_size(Dim element);
// The size that a tensor of one element gives.
Dim single_size(const Type& type);

// The sizes on axes [first, last) of a type with a known rank.
Dims dims_between(const Type& type, int first, int last);
Dims joined(Dims front, const Dims& back);
// The shape of a tensor whose axis 0 has been given a new size.
std::optional<Dims> with_rows(const Type& type, Dim rows);

// For an op that only moves the elements of operands [first, last), as its other operands say:
// fills in the results' `elements`, by running the op on the positions of those that are known.
Types trace_elements(const Op& op, const OperandTypes& in, int first, int last, Types results);

}  // namespace fuseline::ops

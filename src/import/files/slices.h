#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fuseline/tensor.h"

// A partitioned variable is saved, and asked for, in slices, and the two need not be cut alike.
namespace fuseline::importer {

// A box inside a tensor.
struct VariableSlice {
  Shape start;
  Shape size;

  friend bool operator==(const VariableSlice& a, const VariableSlice& b) = default;
};

VariableSlice whole_slice(const Shape& shape);

// How a restore op spells a slice: "13 4 0,3:-" is the first 3 rows of a [13,4] tensor, and "" is
// all of it. Throws unless that tensor has the shape `whole`.
VariableSlice parse_slice(std::string_view spelled, const Shape& whole);

// One TensorSliceProto of the tensor `name`, and the key that its bytes are stored under.
struct StoredSlice {
  VariableSlice slice;
  std::string key;
};
StoredSlice read_stored_slice(std::string_view message, std::string_view name, const Shape& whole);

// Absent when they share no element.
std::optional<VariableSlice> intersect(const VariableSlice& a, const VariableSlice& b);

// `source` and `target` hold the boxes `from` and `to`, and `part` lies in both.
void copy_slice(const VariableSlice& part, const Tensor& source, const VariableSlice& from,
                Tensor& target, const VariableSlice& to);

}  // namespace fuseline::importer

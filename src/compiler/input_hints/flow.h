#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "graph/axes.h"

// Following a value forwards, through the ops that only move or rescale its elements.
namespace fuseline::internal {

// How an element x arrives: as (x + offset) / divisor, or as 1 - x.
struct Path {
  std::int64_t offset = 0;
  std::int64_t divisor = 1;
  bool is_complement = false;

  bool is_shifted() const { return offset != 0 || divisor != 1; }
  friend bool operator==(const Path& a, const Path& b) = default;
};

struct Reading {
  const ir::Node* node;
  int operand;
  Path path;
  ir::AxisMap::Part part;  // Of a sparse or ragged tensor, as the node sees it.
};

// The graph must not change while it lives.
class Flow {
 public:
  // Every place that reads the elements of `source`, nearest first.
  std::vector<Reading> readings_of(const ir::Value& source);

  // Whether axis 0 of `source` becomes the entries of a sparse or ragged tensor.
  bool counts_entries(const ir::Value& source);

 private:
  const ir::AxisMap& map_of(const ir::Node& node);
  std::vector<const ir::Value*> carried_to(const ir::Node& node, int operand);

  std::unordered_map<const ir::Node*, ir::AxisMap> maps_;
};

}  // namespace fuseline::internal

#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "graph/graph.h"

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
};

// Every place that reads the elements of `source`, nearest first.
std::vector<Reading> readings_of(const ir::Value& source);

// Whether axis 0 of `source` becomes the entries of a sparse or ragged tensor.
bool counts_entries(const ir::Value& source);

// Which operands of a node are which parts of a sparse or ragged tensor; -1 for none.
struct EntryOperands {
  int indices = -1;
  int values = -1;
  int dense_shape = -1;
  int row_ids = -1;
};
EntryOperands entry_operands(const ir::Node& node);

// `op_names` are separated by spaces.
bool is_any(const ir::Node& node, std::string_view op_names);

}  // namespace fuseline::internal

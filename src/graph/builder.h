#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace fuseline::ir {

// Adds nodes at one place in a graph.
class Builder {
 public:
  // At the end of `region`.
  explicit Builder(Region& region) : position_(&region.yield()) {}
  // In front of `position`, and under its name.
  explicit Builder(Node& position) : position_(&position), name_(position.name()) {}

  Graph& graph() const { return position_->graph(); }
  Region& region() const { return *position_->parent(); }
  // The name that new nodes give in errors and reports.
  void set_name(std::string_view name) { name_ = graph().intern(name); }

  Node& node(OpId id, const Operands& operands, const Attrs& attrs = {},
             Regions regions = {}) const;
  // The first output of a new node.
  Value* op(OpId id, const Operands& operands, const Attrs& attrs = {}) const;

  Value* constant(const Tensor& value) const { return graph().constant(value); }
  // A scalar or vector constant, converted to `dtype`.
  Value* int_scalar(std::int64_t value, DType dtype = DType::kInt32) const;
  Value* int_vector(const std::vector<std::int64_t>& values, DType dtype = DType::kInt32) const;
  Value* float_scalar(double value, DType dtype = DType::kFloat32) const;

 private:
  Node* position_;
  std::string_view name_;
};

}  // namespace fuseline::ir
